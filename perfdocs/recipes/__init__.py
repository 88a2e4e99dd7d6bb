"""Recipe schema, inheritance, suites and lint."""
