"""The step that a running job has reached, as the readers find it at the end of its log."""

import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from perfdocs.logs.detect import read_file
from perfdocs.logs.opening import LogFile
from perfdocs.model.steps import last_usable
from perfdocs.project.plugins import Plugins
from perfdocs.util.findings import PerfdocsError

_PART_BYTES = 32 * 1024
# Reading takes a little of the machine that is being measured.
_PAUSE_SECONDS = 1


@dataclass(frozen=True)
class Progress:
    step: int
    steps: int | None
    seconds_left: float | None


def last_step(log: Path, plugins: Plugins) -> tuple[int, int | None] | None:
    """With the last step that the log plans. Its beginning is read too, as that may show its format."""
    with suppress(OSError, PerfdocsError), log.open("rb") as stream, tempfile.NamedTemporaryFile() as excerpt:
        excerpt.write(stream.read(_PART_BYTES) + stream.readline(_PART_BYTES))
        if (tail := log.stat().st_size - _PART_BYTES) > stream.tell():
            stream.seek(tail)
            stream.readline()
        excerpt.write(stream.read(2 * _PART_BYTES))
        excerpt.flush()
        launch = read_file(LogFile.of(Path(excerpt.name)), plugins)[1][-1]
        if step := last_usable(launch.rows, "step"):
            return int(step), launch.last_planned_step
    return None


class ProgressMeter:
    def __init__(self, log: Path, planned: int | None, plugins: Plugins) -> None:
        self._log, self._planned, self._plugins = log, planned, plugins
        self._first: tuple[int, float] | None = None
        self._next_look = 0.0

    def read(self) -> Progress | None:
        if (now := time.monotonic()) < self._next_look:
            return None
        self._next_look = now + _PAUSE_SECONDS
        if (reached := last_step(self._log, self._plugins)) is None:
            return None
        step, steps = reached[0], reached[1] or self._planned
        # The pace counts from the first step seen, so that start-up does not inflate it.
        first_step, since = self._first = self._first or (step, now)
        pace = (now - since) / (step - first_step) if step > first_step else None
        return Progress(step, steps, pace * max(0, steps - step) if pace and steps else None)
