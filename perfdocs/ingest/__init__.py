"""Logs and published tables into results."""
