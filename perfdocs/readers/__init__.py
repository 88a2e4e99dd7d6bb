"""One module for each log format, over one scanner. They know nothing of windows."""
