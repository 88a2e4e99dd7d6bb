"""Spreading independent work over the cores."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from perfdocs.util.findings import PerfdocsError

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_WORTH_PROCESSES = 8


def parallel_map(work: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[Answer]:
    """Outcomes in the order of the items. A few items are not worth starting processes for."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if cores == 1 or len(items) < _WORTH_PROCESSES:
        yield from map(work, items)
        return
    # A fork keeps what is already imported, but is safe only on Linux and with no other thread.
    method = "fork" if sys.platform == "linux" and threading.active_count() == 1 else "spawn"
    workers = min(cores, len(items))
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context(method), _follow_parent, (os.getpid(),))
    try:
        yield from pool.map(work, items, chunksize=max(1, min(8, len(items) // (4 * workers))))
    except BrokenProcessPool:
        cause = "A worker process was killed, most likely because memory ran out."
        raise PerfdocsError(
            f"{cause} Run this again with more memory or fewer files.", code="no-memory"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
