"""Rebuilds the results behind the page "Measured from public logs". It is no part of the package."""
