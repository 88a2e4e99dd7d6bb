"""diff, compare and audit: findings, with no rendering."""
