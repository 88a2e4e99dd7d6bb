"""A project's settings, its start, and its plug-ins."""
