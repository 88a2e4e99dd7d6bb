"""Which runs are repeats of one another. Being alike must be shown; it is never assumed."""

import re
from collections.abc import Sequence
from typing import Any

from perfdocs.model.releases import is_version, natural_key
from perfdocs.results.measured import Measured


def differing(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    """The keys of two definitions that both know, with other values."""
    return [key for key, value in one.items() if other.get(key, value) != value]


def alike_groups(runs: Sequence[Measured]) -> list[list[Measured]]:
    """Splits runs of one name wherever they differ in something that defines a run. Order is kept."""
    if len(runs) == 1:
        return [list(runs)]
    groups: list[tuple[dict[str, Any], list[Measured]]] = []
    # The best known come first, so that a run which states little cannot bridge two that differ.
    for run in sorted((run for run in runs if run.is_identified), key=lambda run: -len(run.definition)):
        fitting = [group for group in groups if not differing(group[0], run.definition)]
        if len(fitting) != 1:
            fitting = [group for group in fitting if group[0] == run.definition]
        if fitting:
            fitting[0][0].update(run.definition)
            fitting[0][1].append(run)
        else:
            groups.append((dict(run.definition), [run]))
    place = {run: number for number, run in enumerate(runs)}
    found = [
        *(sorted(own, key=place.__getitem__) for _, own in groups),
        *([r] for r in runs if not r.is_identified),
    ]
    return sorted(found, key=lambda group: place[group[0]])


def latest_build(runs: list[Measured]) -> list[Measured]:
    """Builds named alike, as rc1 and rc2 are, go by their numbers. Of others, that of the latest run."""
    builds = {run.build for run in runs}
    if len({build and re.sub(r"\d{1,4}", "#", build) for build in builds}) == 1:
        latest = max(builds, key=lambda build: (natural_key(build or ""), build))
    else:
        is_dated = all(run.provenance["date"] for run in runs)
        latest = max(
            runs, key=lambda run: (run.provenance["date"] if is_dated else "", run.first_stored_at)
        ).build
    runs = [run for run in runs if run.build == latest]
    if latest is None and not is_version(runs[0].release):
        # In a series such as nightly, each day tests other code.
        today = max(run.day for run in runs)
        return [run for run in runs if run.day == today]
    return runs
