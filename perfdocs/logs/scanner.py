"""One pass over a text log that serves every reader at once.

Each reader names a few literals. A chunk is searched for all of them together, and only the lines
that hold one ever become Python objects, so noise costs almost nothing.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

import numpy as np
from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from perfdocs.logs._shapes import Locator, Spans, StepLines, as_located, reports_in
from perfdocs.logs.lines import plain

__all__ = [
    "Block",
    "Handler",
    "Listener",
    "Locator",
    "Markers",
    "Scanner",
    "Spans",
    "StepLines",
    "as_located",
    "reports_in",
]

# Takes a line of a block and its number, and says whether the block goes on.
Block = Callable[[str, int], bool]
# Takes a line that holds a marker. It may return a Block to see the lines that follow.
Handler = Callable[[str, int], Block | None]

_BLOCK_LINES = 200_000
_DENSE_SHARE = 0.1


class Listener:
    def locators(self) -> dict[str, Locator]:
        """Markers of step lines, which come by the million, and how to find the numbers in them."""
        return {}

    def handlers(self) -> dict[str, Handler]:
        """Markers of all other lines of interest, and what to call with them."""
        return {}

    def false_alarms(self) -> tuple[str, ...]:
        """Frequent texts that end in one of its markers and mean nothing. The search steps over them."""
        return ()

    def follows_from(self) -> tuple[str, ...]:
        """For a format that is dense with markers of its own, which would slow the search for everyone.

        From the first chunk that holds one of these on, `follow` gets every chunk.
        """
        return ()

    def follow(self, chunk: bytes, first_line: int) -> None:
        raise NotImplementedError


class Markers(Listener):
    """For the scanner that a listener runs itself, once it follows a log."""

    def __init__(self, locators: dict[str, Locator], handlers: dict[str, Handler]) -> None:
        self._locators, self._handlers = locators, handlers

    def locators(self) -> dict[str, Locator]:
        return self._locators

    def handlers(self) -> dict[str, Handler]:
        return self._handlers


@cache
def _searcher(markers: tuple[str, ...]) -> Callable[[bytes], list[tuple[int, int, int]]]:
    """Gives each match as its marker's index, start and end."""
    # With more than 64 patterns, the library drops its SIMD search and is several times slower.
    # It tries a pattern wherever the first four bytes stand, so these should be rare in logs.
    patterns = [marker.encode() for marker in markers]
    return BytesAhoCorasick(patterns, MatchKind.LeftmostLongest, Implementation.DFA).find_matches_as_indexes


class Scanner:
    def __init__(self, listeners: Iterable[Listener]) -> None:
        self.step_lines = StepLines()
        self._listeners = list(listeners)
        self._followers: list[Listener] = []
        self._route()
        self._block: Block | None = None
        self._block_end = self._delivered = 0
        self._next_line = 1
        self._is_dense = self.has_begun = False

    def _route(self) -> None:
        routes: dict[str, tuple[list[Locator], list[Handler]]] = {}
        for listener in self._listeners:
            for marker, locator in listener.locators().items():
                routes.setdefault(marker, ([], []))[0].append(locator)
            for text in listener.false_alarms():
                routes.setdefault(text, ([], []))
            handlers = listener.handlers()
            if listener not in self._followers:
                handlers |= dict.fromkeys(listener.follows_from(), partial(self._enlist, listener))
            for marker, handler in handlers.items():
                routes.setdefault(marker, ([], []))[1].append(handler)
        self._routes = list(routes.values())
        self._search = _searcher(tuple(routes))

    def _enlist(self, listener: Listener, text: str, number: int) -> None:
        if listener not in self._followers:
            self._followers.append(listener)

    def scan(self, chunks: Iterable[bytes]) -> None:
        for chunk in chunks:
            self.scan_chunk(chunk, self._next_line)

    def scan_chunk(self, chunk: bytes, first_line: int) -> None:
        numbers: Sequence[int]
        if self._is_dense and chunk.endswith(b"\n"):
            rest, left, count = self.step_lines.take_known(chunk, first_line)
            numbers, steps = left.tolist(), count - len(left)
        else:
            rest, numbers, steps, count = chunk, range(first_line, first_line + len(chunk) + 1), 0, None
        following = len(self._followers)
        more_steps, lines = self._scan_lines(rest, numbers)
        count = lines if count is None else count
        self._is_dense = steps + more_steps > _DENSE_SHARE * count
        self._next_line = first_line + count
        self.has_begun = True
        if len(self._followers) > following:
            self._route()
        for listener in self._followers:
            listener.follow(chunk, first_line)

    def _scan_lines(self, chunk: bytes, numbers: Sequence[int]) -> tuple[int, int]:
        """Returns the counts of step lines and of all lines."""
        done = index = steps = 0
        for start, end, locators, handlers in self._hits(chunk):
            if self._block and start > done:
                self._follow_block(chunk[done:start], numbers, index)
            index += _count_lines(chunk, done, start)
            line, number = chunk[start:end], numbers[index]
            if locators and self.step_lines.add(line, number, locators, nothing_else=not handlers):
                steps += 1
                self._block = None
            if handlers or self._block:
                self._deliver(line, number, handlers)
            done, index = end, index + 1
        if self._block:
            self._follow_block(chunk[done:], numbers, index)
        return steps, index + _count_lines(chunk, done, len(chunk))

    def _hits(self, chunk: bytes) -> Iterator[tuple[int, int, list[Locator], list[Handler]]]:
        start = end = 0
        locators: list[Locator] = []
        handlers: list[Handler] = []
        for marker, position, _ in self._search(chunk):
            if not any(self._routes[marker]):
                continue
            if position >= end:
                if end:
                    yield start, end, locators, handlers
                start = chunk.rfind(b"\n", 0, position) + 1
                end = chunk.find(b"\n", position) + 1 or len(chunk)
                locators, handlers = self._routes[marker]
                continue
            more_locators, more_handlers = self._routes[marker]
            locators = locators + [locator for locator in more_locators if locator not in locators]
            handlers = handlers + [handler for handler in more_handlers if handler not in handlers]
        if end:
            yield start, end, locators, handlers

    def _follow_block(self, text: bytes, numbers: Sequence[int], index: int) -> None:
        for offset, line in enumerate(text.splitlines(keepends=True)):
            if not self._block:
                return
            self._deliver(line, numbers[index + offset], ())

    def _deliver(self, line: bytes, number: int, handlers: Iterable[Handler]) -> None:
        text = plain(line.decode(errors="replace"))
        # A gap in the numbers is a step line that was taken by its shape, and a step line ends a block.
        goes_on = number == self._delivered + 1 and number <= self._block_end
        if self._block and not (goes_on and self._block(text, number)):
            self._block = None
        self._delivered = number
        for handler in handlers:
            if block := handler(text, number):
                self._block, self._block_end = block, number + _BLOCK_LINES


def _count_lines(chunk: bytes, start: int, end: int) -> int:
    if end - start < 4096:
        return chunk.count(b"\n", start, end)
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8, end - start, start) == ord("\n")))
