"""Measured and cited results: storing them, loading them, and which of them stand."""
