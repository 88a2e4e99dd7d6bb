"""Speed and error rates, on constructed logs. Nothing here is a measurement of any model or GPU."""
