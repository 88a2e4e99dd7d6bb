"""DataFrames to Markdown and charts."""
