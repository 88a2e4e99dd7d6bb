"""The MkDocs plugin, preview and publishing."""
