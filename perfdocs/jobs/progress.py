"""The step that a running job has reached, from the end of its log."""

import re
import time
from dataclasses import dataclass
from pathlib import Path

from perfdocs.logs.lines import plain

_TAIL_BYTES = 64 * 1024
_STEP = re.compile(
    r'iteration {1,12}(\d{1,12})/ {0,12}(\d{1,12}) \||= Step (\d{1,12})/(\d{1,12}) =|"step": ?(\d{1,12})()\b'
    r"|\bstep: {1,8}(\d{1,12})(),? {1,4}loss|^(\d{1,12})()[,;]",
    re.M,
)


@dataclass(frozen=True)
class Progress:
    step: int
    steps: int | None
    seconds_left: float | None


def last_step(log: Path) -> tuple[int, int | None] | None:
    try:
        with log.open("rb") as stream:
            stream.seek(max(0, log.stat().st_size - _TAIL_BYTES))
            found = _STEP.findall(plain(stream.read(_TAIL_BYTES).decode(errors="replace")))
    except OSError:
        return None
    numbers = [int(group) for group in found[-1] if group] if found else []
    return (numbers[0], numbers[1] if len(numbers) > 1 else None) if numbers else None


class ProgressMeter:
    def __init__(self, log: Path, planned: int | None) -> None:
        self._log, self._planned = log, planned
        self._first: tuple[int, float] | None = None

    def read(self) -> Progress | None:
        if (reached := last_step(self._log)) is None:
            return None
        step, steps = reached[0], reached[1] or self._planned
        # The pace counts from the first step seen, so that start-up does not inflate it.
        first_step, since = self._first = self._first or (step, time.monotonic())
        pace = (time.monotonic() - since) / (step - first_step) if step > first_step else None
        return Progress(step, steps, pace * max(0, steps - step) if pace and steps else None)
