"""Reading and decompressing a log on a second thread, while the first searches it."""

import threading
from collections.abc import Iterator
from itertools import islice
from queue import Queue

_BEFORE_THREAD = 8
_AHEAD = 4


def read_ahead(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The same chunks and the same errors. A small log is over before a thread would pay."""
    yield from islice(chunks, _BEFORE_THREAD)
    if (chunk := next(chunks, None)) is None:
        return
    ready: Queue[bytes | Exception | None] = Queue(_AHEAD)
    abandoned = threading.Event()

    def fill() -> None:
        try:
            for later in chunks:
                ready.put(later)
                if abandoned.is_set():
                    return
            ready.put(None)
        except Exception as problem:
            ready.put(problem)

    thread = threading.Thread(target=fill, daemon=True)
    thread.start()
    item: bytes | Exception | None = chunk
    try:
        while isinstance(item, bytes):
            yield item
            item = ready.get()
    finally:
        abandoned.set()
        while not ready.empty():
            ready.get()
    thread.join()
    if item:
        raise item
