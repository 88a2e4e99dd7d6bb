"""The one order of a release's builds, which tables, the gate, history and prune all follow."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from functools import lru_cache

from perfdocs.model.releases import natural_key
from perfdocs.results.measured import Measured

_COMMIT = re.compile(r"[0-9a-f]{7}")


def build_places(runs: Sequence[Measured]) -> dict[str, int]:
    """The place of each build of one release: by date, then by number, then as stored."""
    builds: dict[str, list[Measured]] = {}
    for run in runs:
        builds.setdefault(run.point, []).append(run)
    order = sorted(builds, key=lambda build: _when(builds[build]))
    for family in _named_alike(order):
        # They trade places among themselves, and other builds stay where they are.
        names = _by_date_and_number({order[at]: builds[order[at]] for at in family})
        for at, build in zip(family, names, strict=True):
            order[at] = build
    return {build: place for place, build in enumerate(order)}


def may_move(build: str | None) -> bool:
    """A name such as main stands for ever newer code. rc1 or a commit does not, however late it is run."""
    return not re.search(r"\d", build or "")


def _when(runs: list[Measured]) -> tuple[str, str]:
    counting = [run for run in runs if run.is_live] or runs
    times = [(_stated_day(run) or run.day, run.first_stored_at) for run in counting]
    return max(times) if may_move(runs[0].build) else min(times)


def _stated_day(run: Measured) -> str | None:
    return run.day if run.provenance["date"] else run.point if is_a_day(run.point) else None


def _named_alike(builds: list[str]) -> Iterable[list[int]]:
    """The positions of builds whose names differ only in their numbers."""
    patterns = [re.sub(r"\d+", "#", build) for build in builds]
    is_mixed, families = len(set(patterns)) > 1, dict[str, list[int]]()
    for at, (build, pattern) in enumerate(zip(builds, patterns, strict=True)):
        # Among many commits, some look alike by chance.
        if not (is_mixed and _COMMIT.search(build)):
            families.setdefault(pattern, []).append(at)
    return families.values()


def _by_date_and_number(builds: dict[str, list[Measured]]) -> list[str]:
    days, day = {}, ""
    for build in sorted(builds, key=natural_key):
        # The day of an import says less than a number does, so a build with no date follows the one before.
        days[build] = day = min(filter(None, map(_stated_day, builds[build])), default=day)
    return sorted(days, key=days.__getitem__)


@lru_cache(maxsize=4096)
def is_a_day(build: str) -> bool:
    try:
        return str(date.fromisoformat(build)) == build
    except ValueError:
        return False


def lateness(run: Measured) -> tuple[int, str]:
    """Sorts the runs of one release."""
    return run.build_place, run.first_stored_at


def latest_build(runs: list[Measured]) -> list[Measured]:
    latest = max(runs, key=lateness)
    return [run for run in runs if run.build_key == latest.build_key]
