"""A trainer makes a command; an executor runs it."""
