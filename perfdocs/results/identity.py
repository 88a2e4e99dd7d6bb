"""Which stored runs are imports of one job, and which of those stands.

A job is known by what it reported and by what its log states, never by its bytes or its file's name.
This is worked out on loading, so that branches which import the same log merge.
"""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from perfdocs.logs.reading import logged_together, rounding_of
from perfdocs.model.facts import PROVENANCE_KEYS, Facts, flatten
from perfdocs.model.metrics import SPEEDS
from perfdocs.model.steps import (
    RATE_COLUMNS,
    Steps,
    Values,
    column,
    is_report,
    length,
    logged_names,
    take,
    usable,
)
from perfdocs.project.project import Project
from perfdocs.results.measured import LOG_FILE, STEPS_FILE, Measured
from perfdocs.results.steps_file import read_steps
from perfdocs.results.upgrade import stated_in_log
from perfdocs.util.files import digest
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.secrets import REDACTED

# The stored runs of one job, oldest first.
Imports = list[Measured]
_NEAREST = 32


class BySpeeds:
    """Jobs that share a key by chance, as coarse logs do.

    They are found by their speeds, of which a cut copy has the beginning, and then by labels such as a date.
    A label of None fits any other.
    """

    def __init__(self) -> None:
        self._by_speeds: dict[bytes, dict[Hashable, Any]] = {}
        self._sorted: list[bytes] = []
        self._sizes: set[int] = set()

    def add(self, speeds: bytes, labels: Sequence[Hashable], job: Imports) -> None:
        if speeds not in self._by_speeds:
            insort(self._sorted, speeds)
            self._sizes.add(len(speeds))
        branch = self._by_speeds.setdefault(speeds, {})
        for label in labels[:-1]:
            branch = branch.setdefault(label, {})
        branch.setdefault(labels[-1], []).append(job)

    def find(self, speeds: bytes, labels: Sequence[Hashable]) -> Iterator[Imports]:
        for at in range(bisect_left(self._sorted, speeds), len(self._sorted)):
            if not self._sorted[at].startswith(speeds):
                break
            yield from _fitting(self._by_speeds[self._sorted[at]], labels)
        for size in sorted((size for size in self._sizes if size < len(speeds)), reverse=True):
            yield from _fitting(self._by_speeds.get(speeds[:size], {}), labels)


def _fitting(branch: Any, labels: Sequence[Hashable]) -> Iterator[Imports]:
    if not labels:
        yield from branch
        return
    for label in branch if labels[0] is None else (labels[0], None):
        if label in branch:
            yield from _fitting(branch[label], labels[1:])


class ByStepTime:
    """Two formats of one job share no key, but give nearly the same step time."""

    def __init__(self) -> None:
        self._jobs: list[tuple[float, Imports]] = []

    def add(self, seconds: float, job: Imports) -> None:
        insort(self._jobs, (seconds, job), key=lambda entry: entry[0])

    def near(self, seconds: float) -> list[Imports]:
        at = bisect_left(self._jobs, seconds, key=lambda entry: entry[0])
        nearest = self._jobs[max(0, at - _NEAREST) : at + _NEAREST]
        return [job for other, job in nearest if abs(other / seconds - 1) < 0.01]


Key = tuple[str, Hashable]
# We work these out, so a copy that is cut or measured otherwise has other values in them.
_NOT_REPORTED = ("step", "launch", "covers", "excluded", "in_window")
# Two formats round differently, so they are matched only on times that chance would not repeat.
_FEWEST_DISTINCT_TIMES = 3
# Up to so many runs with one key are simply compared.
_FEW = 8


def report_key(reports: Steps, index: int) -> str:
    return digest([column(reports, name)[index:][:1].tolist() for name in ("step", "step_time_s", "loss")])


class KnownJobs:
    """The jobs of one release. Each is a list of its imports, oldest first."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._by_id: dict[str, Imports] = {}
        self._by_key: dict[Key, list[Measured]] = defaultdict(list)
        # Apart for runs with and without steps.
        self._by_speeds: dict[tuple[Key, bool], BySpeeds] = defaultdict(BySpeeds)
        # By number of reports, then by reader, then by build or day. None holds those of any.
        self._by_time: dict[int, dict[str, dict[str | None, ByStepTime]]] = defaultdict(dict)
        self._reports: dict[Measured, Steps] = {}
        self._statements: dict[Measured, Facts] = {}

    def add(self, run: Measured) -> Imports:
        job = self._by_id[run.id] = self.find(run) or []
        job.append(run)
        for key in _keys(run):
            (sharing := self._by_key[key]).append(run)
            if len(sharing) > _FEW:
                for one in sharing if len(sharing) == _FEW + 1 else [run]:
                    self._by_speeds[key, one.has_steps].add(
                        *self._place(one, key, one.has_steps), self._by_id[one.id]
                    )
        if seconds := run.figures.get("step_time_s"):
            # Importing a job again does not make it a later run.
            own = run.build or (run.provenance["date"] or job[0].stored_at)[:10]
            by_point = self._by_time[run.reports].setdefault(run.reader, defaultdict(ByStepTime))
            for point in (own, None):
                by_point[point].add(seconds, job)
        return job

    def is_superseded(self, run: Measured) -> bool:
        return self.fullest(self._by_id[run.id]).id != run.id

    def find(self, run: Measured) -> Imports | None:
        for job in self._candidates(run):
            launched = {one.log.job for one in (run, *job) if one.log.job}
            if len(launched) < 2 and self._is_same(run, self.fullest(job), job):
                return job
        return None

    def fullest(self, job: list[Measured]) -> Measured:
        """The fullest copy of the log, and of equally full ones the last import."""
        return job[0] if len(job) == 1 else max(reversed(job), key=self.extent)

    def extent(self, run: Measured) -> tuple[float, int, bool]:
        launches = column(self._reports_of(run), "launch").max(initial=min(run.reports, 1))
        return launches, run.reports, run.log.ends_in_error or bool(run.figures.get("time_to_train_min"))

    def _candidates(self, run: Measured) -> Iterator[Imports]:
        yield from (self._by_id[one] for one in run.supersedes if one in self._by_id)
        for key in _keys(run):
            if len(sharing := self._by_key.get(key, [])) > _FEW:
                for by_steps in (True, False):
                    yield from self._by_speeds[key, by_steps].find(*self._place(run, key, by_steps))
            else:
                sharing = sorted(sharing, key=lambda one: one.build != run.build)
                yield from (self._by_id[one.id] for one in sharing)
        seconds = run.figures.get("step_time_s")
        for reader, by_point in self._by_time[run.reports].items():
            if seconds and reader != run.reader:
                yield from (job for point in (run.point, None) for job in by_point[point].near(seconds))

    def _place(self, run: Measured, key: Key, by_steps: bool) -> tuple[bytes, list[Hashable]]:
        """What every import of its job that has this key agrees with."""
        date, build = self._night(run) if self._is_coarse(run) else (None, None)
        if key[0] not in ("first", "last"):
            return b"", [run.log.job, date]
        if not by_steps:
            return b"", [run.log.job, *self._night(run)]
        reports = take(self._reports_of(run), slice(None, None, 1 if key[0] == "first" else -1))
        launches = column(reports, "launch")
        # A resume replaces steps, and the report at which a copy is cut may be incomplete.
        speeds = _speeds(reports)[launches == launches[:1]][:-1]
        return np.nan_to_num(speeds).astype(np.float32).tobytes(), [run.log.job, date, build]

    def _night(self, run: Measured) -> tuple[str | None, str | None]:
        """Its date and its build. What the log states of those does not count for a job that was resumed."""
        date, build = run.provenance["date"], run.build
        if self.extent(run)[0] > 1:
            date = None if date == self._stated(run).get("date") else date
            build = None if build == run.provenance["container"] else build
        return date and date[:10], build

    def _is_coarse(self, run: Measured) -> bool:
        """Whether another job could report the same speeds by chance. A loss repeats with its seed."""
        if not run.has_steps:
            return (run.spread.get("cv") or 0) < 1e-9
        # The first step is slow in every job.
        _, counts = np.unique(_speeds(self._reports_of(run))[1:], return_counts=True)
        return len(counts) < _FEWEST_DISTINCT_TIMES or bool(counts.max() > 0.75 * counts.sum())

    def _is_another_night(self, run: Measured, other: Measured, *, is_same_text: bool) -> bool:
        """Otherwise, another date or build is a correction."""
        nights = zip(self._night(run), self._night(other), strict=True)
        other_date, other_build = (bool(ours and theirs and ours != theirs) for ours, theirs in nights)
        other_build &= not is_same_text
        if other_date and other_build:
            return True
        return (other_date or other_build) and self._is_coarse(run) and self._is_coarse(other)

    def _is_same(self, run: Measured, other: Measured, job: Imports) -> bool:
        if run.log.job and any(one.log.job == run.log.job for one in job):
            return True
        if run.log.index != other.log.index and min(run.log.runs, other.log.runs) > 1:
            return False
        if _start_key(run) and _start_key(other):
            return _start_key(run) == _start_key(other)
        is_same_text = any(_text_key(one) == _text_key(run) or _is_copy_of(one, run) for one in job)
        if self._is_another_night(run, other, is_same_text=is_same_text):
            return False
        if is_same_text or _start_key(run) or _start_key(other):
            return is_same_text
        # Without a report, only an import could tell that one log is the beginning of the other.
        follows = any(one.id in run.supersedes for one in job)
        if not (run.reports and other.reports):
            return follows and not other.reports
        alike = self._reported_alike if run.has_steps and other.has_steps else self._recorded_alike
        return alike(run, other) and (follows or self._state_alike(run, other))

    def _recorded_alike(self, one: Measured, other: Measured) -> bool:
        """Where steps are gone, the records must do, or a withdrawn job would return."""
        shorter, longer = sorted((one, other), key=lambda run: run.reports)
        ends = {shorter.log.first_report, shorter.log.last_report}
        if shorter.reports < longer.reports:
            reports = self._reports_of(longer)
            if longer.has_steps and self.extent(longer)[0] == 1:
                return ends <= {
                    report_key(reports, at) for at in (0, shorter.reports - 1, -shorter.reports, -1)
                }
            # One equal report says little, unless it holds a loss too.
            is_telling = longer.figures.get("loss") or (one.name, one.build) == (other.name, other.build)
            return bool(is_telling and ends & {longer.log.first_report, longer.log.last_report})
        has_same_ends = ends == {longer.log.first_report, longer.log.last_report}
        if one.window != other.window:
            return has_same_ends
        if one.reader == other.reader:
            return has_same_ends and _figures_agree(one, other, 1e-9)
        return (one.name, one.build) == (other.name, other.build) and _figures_agree(one, other, 1e-3)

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
        if run not in self._statements:
            self._statements[run] = stated_in_log(run, self._project)
        return self._statements[run]

    def _reports_of(self, run: Measured) -> Steps:
        if not run.has_steps:
            return {}
        if run not in self._reports:
            self._reports[run] = {}
            # Damaged steps match nothing, and `check` names them.
            with suppress(PerfdocsError):
                steps = read_steps(self._project.root / run.path / STEPS_FILE)
                self._reports[run] = take(steps, is_report(steps)) if "launch" in steps else {}
        return self._reports[run]


def may_share_a_job(runs: Sequence[Measured]) -> bool:
    """Far cheaper than finding out."""
    keys = [key for run in runs for key in _keys(run)]
    return len(set(keys)) < len(keys) or any(run.supersedes or run.reader != runs[0].reader for run in runs)


def _speeds(reports: Steps) -> Values:
    logged = (column(reports, name) for name in ("step_time_s", *RATE_COLUMNS))
    return next((values for values in logged if usable(values).any()), column(reports, "step_time_s"))


def _figures_agree(one: Measured, other: Measured, tolerance: float) -> bool:
    # Rates follow from the time and from facts, which a later import may have corrected.
    names = ("step_time_s",) if one.figures.get("step_time_s") else SPEEDS
    pairs = ((one.figures.get(name), other.figures.get(name)) for name in (*names, "loss"))
    return all(math.isclose(ours, theirs, rel_tol=tolerance) for ours, theirs in pairs if ours and theirs)


def _is_copy_of(stored: Measured, run: Measured) -> bool:
    """Whether the run was read from the other's log.gz."""
    return run.provenance["sha256"] == stored.digests.get(LOG_FILE) and run.log.index == stored.log.index


def _text_key(run: Measured) -> Hashable:
    return run.log.text_sha256, run.log.index


def _start_key(run: Measured) -> float | None:
    """A run to a target may report no step, and logs its start to the millisecond."""
    return run.log.started_at


def _keys(run: Measured) -> list[Key]:
    """Two imports of one job share at least one of these."""
    keys: list[Key] = [("job", run.log.job), ("text", _text_key(run)), ("start", _start_key(run))]
    if run.reports:
        keys += [("first", run.log.first_report), ("last", run.log.last_report)]
    return [key for key in keys if key[1]]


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
