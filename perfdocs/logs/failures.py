"""Lines that show a job dying, which look alike under every trainer."""

import re
from bisect import bisect_left

from perfdocs.logs.lines import without_prefix
from perfdocs.logs.scanner import Handler, Listener
from perfdocs.model.endings import ENDINGS
from perfdocs.util.findings import Finding, error

# The most telling cause first: a traceback follows almost any of the others.
_CAUSES = (
    ("out of memory", r"(?:CUDA|HIP)(?: error:)? out of memory|OutOfMemoryError"),
    *((cause, "") for cause in ("time limit", "preempted or requeued", "node failure")),
    ("NCCL timeout", r"Watchdog caught collective operation timeout"),
    ("error", r"^ {0,2}(?:[\w.]{1,100}Error: |Error in async loop:)"),
    ("crash", r"Segmentation fault|Fatal Python error"),
    ("cancelled", r"^KeyboardInterrupt"),
    ("early stop", r"\[exiting program (?!after consuming)|Exiting program due to"),
    ("error", r"Traceback \(most recent call last\)|srun: error: "),
)
_SIGNS = {name: [sign for one in ENDINGS if one.cause == name for sign in one.signs] for name, _ in _CAUSES}
_PATTERNS = [re.compile("|".join(filter(None, [own, *_SIGNS[cause]]))) for cause, own in _CAUSES]
_MARKERS = (
    # One marker serves all of Slurm's "DUE TO" signs, since the fast search takes only so many.
    *("DUE TO " if sign.startswith("DUE TO ") else sign for ending in ENDINGS for sign in ending.signs),
    *("out of memory", "Watchdog caught", "Error: ", "Error in async", "Segmentation fault", "Fatal Python"),
    *("KeyboardInterrupt", "xiting program ", "Traceback (most", "srun: error: "),
)
_KEPT = 20_000


def failure(cause: str, text: str, file: str | None = None, line: int | None = None) -> Finding:
    return error(cause, f"{cause} ({text})" if text else cause, file, line)


class Failures(Listener):
    def __init__(self, file: str) -> None:
        self._file = file
        self._seen: list[tuple[int, int, str]] = []
        self._overflow: dict[int, tuple[int, int, str]] = {}

    def handlers(self) -> dict[str, Handler]:
        return dict.fromkeys(_MARKERS, self._line)

    def false_alarms(self) -> tuple[str, ...]:
        # A metric that comes with every step of RL.
        return ("KL Error: ",)

    def _line(self, text: str, number: int) -> None:
        text = without_prefix(text)
        for rank, pattern in enumerate(_PATTERNS):
            if match := pattern.search(text):
                # A progress bar leaves its line open, so an error is glued to it.
                start = 0 if match.start() < 120 and "%|" not in text[: match.start()] else match.start()
                entry = (number, rank, text[start : start + 200].strip())
                if len(self._seen) < _KEPT:
                    self._seen.append(entry)
                else:
                    self._overflow[rank] = entry
                return

    def between(self, start: float, end: float) -> Finding | None:
        span = self._seen[bisect_left(self._seen, (start,)) : bisect_left(self._seen, (end,))]
        span += [entry for entry in self._overflow.values() if start <= entry[0] < end]
        if not span:
            return None
        number, rank, text = min(span, key=lambda entry: entry[1])
        return failure(_CAUSES[rank][0], text, self._file, number)
