"""All that knows a framework's name."""
