"""Lines that show a job dying, which look alike under every trainer."""

import re
from bisect import bisect_left
from dataclasses import dataclass

from perfdocs.logs.lines import without_prefix
from perfdocs.logs.scanner import Handler, Listener

# The most telling cause first: a traceback follows almost any of the others.
_CAUSES = (
    ("out of memory", r"(?:CUDA|HIP)(?: error:)? out of memory|OutOfMemoryError|oom[-_]kill"),
    ("time limit", r"DUE TO TIME LIMIT"),
    ("preempted or requeued", r"DUE TO (?:PREEMPTION|JOB REQUEUE)"),
    ("node failure", r"DUE TO NODE FAILURE"),
    ("NCCL timeout", r"Watchdog caught collective operation timeout"),
    ("error", r"^ {0,2}(?:[\w.]{1,100}Error: |Error in async loop:)"),
    ("crash", r"Segmentation fault|Fatal Python error"),
    ("cancelled", r"CANCELLED AT |^KeyboardInterrupt"),
    ("early stop", r"\[exiting program (?!after consuming)|Exiting program due to"),
    ("error", r"Traceback \(most recent call last\)|srun: error: "),
)
_PATTERNS = [re.compile(pattern) for _, pattern in _CAUSES]
_MARKERS = (
    *("out of memory", "oom-kill", "oom_kill", "CANCELLED AT ", "DUE TO ", "Watchdog caught", "Error: "),
    *("Error in async", "Segmentation fault", "Fatal Python", "KeyboardInterrupt", "xiting program "),
    *("Traceback (most", "srun: error: "),
)
_KEPT = 20_000


@dataclass(frozen=True)
class Failure:
    cause: str
    text: str
    line: int | None = None
    file: str | None = None

    def __str__(self) -> str:
        return f"{self.cause} ({self.text})" if self.text else self.cause


class Failures(Listener):
    def __init__(self, file: str) -> None:
        self._file = file
        self._seen: list[tuple[int, int, str]] = []
        self._overflow: dict[int, tuple[int, int, str]] = {}

    def handlers(self) -> dict[str, Handler]:
        return dict.fromkeys(_MARKERS, self._line)

    def _line(self, text: str, number: int) -> None:
        text = without_prefix(text)
        for rank, pattern in enumerate(_PATTERNS):
            if match := pattern.search(text):
                start = 0 if match.start() < 120 else match.start()
                entry = (number, rank, text[start : start + 200].strip())
                if len(self._seen) < _KEPT:
                    self._seen.append(entry)
                else:
                    self._overflow[rank] = entry
                return

    def between(self, start: float, end: float) -> Failure | None:
        span = self._seen[bisect_left(self._seen, (start,)) : bisect_left(self._seen, (end,))]
        span += [entry for entry in self._overflow.values() if start <= entry[0] < end]
        if not span:
            return None
        number, rank, text = min(span, key=lambda entry: entry[1])
        return Failure(_CAUSES[rank][0], text, number, self._file)
