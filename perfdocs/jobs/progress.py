"""The step that a running job has reached, as the readers find it at the end of its log."""

import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from perfdocs.jobs.executor import Plan
from perfdocs.logs.detect import read_file
from perfdocs.logs.opening import LogFile
from perfdocs.model.steps import last_usable
from perfdocs.project.plugins import Plugins
from perfdocs.util.findings import PerfdocsError

_PART_BYTES = 32 * 1024
# Reading takes a little of the machine that is being measured.
_PAUSE_SECONDS = 1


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
    def __init__(self, log: Path, plan: Plan, show: Callable[[str], None]) -> None:
        self._log, self._job, self._plugins, self._show = log, plan.job, plan.place.project.plugins, show
        self._first: tuple[int, float] | None = None
        self._next_look = 0.0

    def update(self) -> None:
        if (now := time.monotonic()) < self._next_look:
            return
        self._next_look = now + _PAUSE_SECONDS
        if reached := last_step(self._log, self._plugins):
            step, steps = reached[0], reached[1] or self._job.recipe["fields"].get("steps")
            # The pace counts from the first step seen, so that start-up does not inflate it.
            first_step, since = self._first = self._first or (step, now)
            text = f"{self._job.name}: step {step:,}{f' of {steps:,}' if steps else ''}"
            if steps and first_step < step < steps:
                seconds = (now - since) / (step - first_step) * (steps - step)
                text += f", {timedelta(seconds=round(seconds))} left"
            self._show(text)
