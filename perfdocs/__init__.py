"""Turns LLM training benchmark runs into performance pages whose every number leads back to a log."""

from typing import TYPE_CHECKING

from perfdocs.util.findings import PerfdocsError
from perfdocs.version import __version__

if TYPE_CHECKING:
    from perfdocs.api import Run, load_results, read_log

__all__ = ["PerfdocsError", "Run", "__version__", "load_results", "read_log"]


def __getattr__(name: str) -> object:
    # On first use, so that the command line starts without NumPy and pandas.
    if name not in __all__:
        raise AttributeError(f"module 'perfdocs' has no attribute '{name}'")
    from perfdocs import api

    return getattr(api, name)
