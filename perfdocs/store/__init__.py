"""Reads and writes results/."""
