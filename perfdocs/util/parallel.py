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
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from perfdocs.util.findings import PerfdocsError

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_WORTH_PROCESSES = 8
_inherited: list[Callable[[int], Any]] = []


def parallel_map(work: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[Answer]:
    """Outcomes in the order of the items. A few items are not worth starting processes for."""
    if len(items) < _WORTH_PROCESSES:
        return map(work, items)
    return _in_processes(work, items, "fork" if _may_fork() else "spawn")


def forked_map(work: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[Answer]:
    """For work and items that are too large to send to another process. Without a fork, it stays here."""
    if len(items) < 2 or not _may_fork():
        yield from map(work, items)
        return
    _inherited.append(lambda at: work(items[at]))
    try:
        yield from _in_processes(_do_inherited, range(len(items)), "fork")
    finally:
        _inherited.pop()


def _do_inherited(at: int) -> Any:
    return _inherited[-1](at)


def _may_fork() -> bool:
    """A fork keeps what is already loaded, but is safe only on Linux and with no other thread."""
    return sys.platform == "linux" and threading.active_count() == 1


def _in_processes(work: Callable[[Item], Answer], items: Sequence[Item], method: str) -> Iterator[Answer]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if (workers := min(cores, len(items))) == 1:
        yield from map(work, items)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context(method), _follow_parent, (os.getpid(),))
    try:
        yield from pool.map(work, items, chunksize=max(1, min(64, len(items) // (64 * workers))))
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


@contextmanager
def meanwhile(work: Callable[[], Answer]) -> Iterator[Callable[[], Answer]]:
    """Starts the work in a forked process, and gives what waits for it, or else what does it."""
    if not _may_fork():
        yield work
        return
    theirs, ours = multiprocessing.Pipe()

    def answer() -> Answer:
        try:
            found: Answer = ours.recv()
        except (EOFError, OSError):
            # Whatever ended it will happen here too, and be told as usual.
            return work()
        return found

    def do() -> None:
        # Otherwise it would wait for ever to be heard by a parent that was killed.
        ours.close()
        with suppress(BaseException):
            theirs.send(work())

    (process := multiprocessing.get_context("fork").Process(target=do)).start()
    theirs.close()
    try:
        yield answer
    finally:
        process.kill()
        process.join()
