"""Which stored runs are imports of one job, and which of those stands.

A job is known by what it reported and by what its log states, never by its bytes or its file's name.
This is worked out on loading, so that branches which import the same log merge.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress

import numpy as np

from perfdocs.logs.launches import Reading
from perfdocs.logs.reading import find_jobs, logged_together, read_job, rounding_of
from perfdocs.model.facts import PROVENANCE_KEYS, Facts, flatten
from perfdocs.model.steps import Steps, column, is_report, length, logged_names, take
from perfdocs.project.project import Project
from perfdocs.results.measured import LOG_FILE, STEPS_FILE, Measured
from perfdocs.results.steps_file import read_steps
from perfdocs.util.files import digest
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.secrets import REDACTED

# We work these out, so a copy that is cut or measured otherwise has other values in them.
_NOT_REPORTED = ("step", "launch", "covers", "excluded", "in_window")
# Two formats round differently, so they are matched only on times that chance would not repeat.
_FEWEST_DISTINCT_TIMES = 3


def report_key(reports: Steps, index: int) -> str:
    return digest([column(reports, name)[index:][:1].tolist() for name in ("step", "step_time_s", "loss")])


def stated_by(reading: Reading) -> Facts:
    """The facts that any copy of this log gives alike, wherever it is cut."""
    stated = reading.facts.copy()
    stated.pop("steps", None)
    if reading.is_task_guessed:
        stated.pop("task", None)
    if "global_batch_size" in reading.rows:
        stated.pop("global_batch_size", None)
    return stated


class KnownJobs:
    """The jobs of one release. Each is a list of its imports, oldest first."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.jobs: list[list[Measured]] = []
        self._by_key: dict[Hashable, list[list[Measured]]] = defaultdict(list)
        self._by_size: dict[int, dict[str, list[list[Measured]]]] = defaultdict(dict)
        self._reports: dict[Measured, Steps] = {}

    def add(self, run: Measured) -> None:
        if (job := self.find(run)) is None:
            self.jobs.append(job := [])
        job.append(run)
        for key in (run.id, *_keys(run)):
            self._by_key[key].append(job)
        self._by_size[run.reports].setdefault(run.reader, []).append(job)
        standing = self.standing(job)
        for one in job:
            one.superseded, one.imports = one is not standing, job

    def find(self, run: Measured) -> list[Measured] | None:
        for job in {id(job): job for job in self._candidates(run)}.values():
            launched = {one.log.job for one in (run, *job) if one.log.job}
            if len(launched) < 2 and self._is_same(run, self.standing(job), job):
                return job
        return None

    def standing(self, job: list[Measured]) -> Measured:
        """The fullest copy of the log, and of equally full ones the last import."""
        return job[0] if len(job) == 1 else max(reversed(job), key=self.extent)

    def extent(self, run: Measured) -> tuple[float, int, bool]:
        launches = column(self._reports_of(run), "launch").max(initial=0)
        return launches, run.reports, run.log.ends_in_error or bool(run.figures.get("time_to_train_min"))

    def _candidates(self, run: Measured) -> Iterator[list[Measured]]:
        for key in (*run.supersedes, *_keys(run)):
            yield from self._by_key.get(key, ())
        seconds = run.figures.get("step_time_s")
        for reader, jobs in self._by_size[run.reports].items():
            if seconds and reader != run.reader:
                near = (
                    job for job in jobs if abs((job[-1].figures.get("step_time_s") or 0) / seconds - 1) < 0.01
                )
                yield from near

    def _is_same(self, run: Measured, other: Measured, job: list[Measured]) -> bool:
        if run.log.job and any(one.log.job == run.log.job for one in job):
            return True
        if run.log.index != other.log.index and min(run.log.runs, other.log.runs) > 1:
            return False
        if any(_text_key(one) == _text_key(run) for one in job):
            return True
        # Without a report, only an import could tell that one log is the beginning of the other.
        follows = any(one.id in run.supersedes for one in job)
        if _start_key(run) or _start_key(other):
            return _start_key(run) == _start_key(other)
        if not (run.reports and other.reports):
            return follows and not other.reports
        return self._reported_alike(run, other) and (follows or self._state_alike(run, other))

    def _reported_alike(self, one: Measured, other: Measured) -> bool:
        shorter, longer = map(self._reports_of, sorted((one, other), key=self.extent))
        if not length(shorter) or not length(longer):
            return False
        _, here, there = np.intersect1d(shorter["step"], longer["step"], return_indices=True)
        # A resume replaces steps, and the last step of a cut copy may lack the line of its last rank.
        counted = longer["launch"][there] <= shorter["launch"].max()
        if len(here) > 1 and shorter["step"][-1] < longer["step"][-1]:
            counted[-1] = False
        if counted.any():
            here, there = here[counted], there[counted]
        ours, theirs = take(shorter, here), take(longer, there)
        if one.reader != other.reader:
            return logged_together(ours, theirs) or _equal_but_for_rounding(
                ours, theirs, (one.reader, other.reader)
            )
        common = (name for name in logged_names(ours) if name in theirs and name not in _NOT_REPORTED)
        return bool(len(here)) and not any((np.abs(ours[name] - theirs[name]) > 0).any() for name in common)

    def _state_alike(self, one: Measured, other: Measured) -> bool:
        ours, theirs = flatten(self._stated(one)), flatten(self._stated(other))
        # A resume may start on another day or image.
        is_simple = one.reader == other.reader and max(self.extent(one)[0], self.extent(other)[0]) == 1
        return all(
            ours[key] == theirs[key] or REDACTED in f"{ours[key]}{theirs[key]}"
            for key in ours.keys() & theirs.keys()
            if is_simple or key not in PROVENANCE_KEYS
        )

    def _stated(self, run: Measured) -> Facts:
        if run.log.stated is not None:
            return run.log.stated
        # Format 1 does not tell the log's facts from those given with it, so its log is read again.
        with suppress(PerfdocsError):
            readings = read_job(find_jobs(self._project.root / run.path / LOG_FILE)[0], self._project.plugins)
            return stated_by(readings[min(run.log.index, len(readings) - 1)])
        return run.facts

    def _reports_of(self, run: Measured) -> Steps:
        if run not in self._reports:
            self._reports[run] = {}
            # Damaged steps match nothing, and `check` names them.
            with suppress(PerfdocsError):
                steps = read_steps(self._project.root / run.path / STEPS_FILE)
                self._reports[run] = take(steps, is_report(steps)) if "launch" in steps else {}
        return self._reports[run]


def _text_key(run: Measured) -> Hashable:
    return run.log.text_sha256, run.log.index


def _start_key(run: Measured) -> Hashable:
    """A run to a target may report no step, and logs its start to the millisecond."""
    return run.log.started_at and ("start", run.log.started_at)


def _keys(run: Measured) -> list[Hashable]:
    """Two imports of one job share at least one of these."""
    reports = (run.log.first_report, run.log.last_report) if run.reports else ()
    return [key for key in (_text_key(run), run.log.job, _start_key(run), *reports) if key]


def _equal_but_for_rounding(ours: Steps, theirs: Steps, readers: tuple[str, str]) -> bool:
    """Such as a console log and the TensorBoard file of the same job."""
    seconds, other = column(ours, "step_time_s"), column(theirs, "step_time_s")
    absolute, relative = np.max(
        [rounding_of(name, times) for name in readers for times in (seconds, other)], 0
    )
    losses = np.abs(column(ours, "loss") - column(theirs, "loss")) > 1e-4 + 1e-3 * np.abs(
        column(ours, "loss")
    )
    is_equal = (np.abs(seconds - other) <= absolute + (relative + 1e-6) * seconds).all() and not losses.any()
    return bool(is_equal) and len(np.unique(seconds)) >= _FEWEST_DISTINCT_TIMES
