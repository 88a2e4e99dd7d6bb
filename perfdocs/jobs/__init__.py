"""Planning, starting, following and collecting jobs."""
