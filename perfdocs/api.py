"""The Python interface."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perfdocs.logs.folders import find_jobs
from perfdocs.model.facts import checked_facts, nested_facts
from perfdocs.results.parsing import catalogue_here, measure_job, method_from
from perfdocs.util.findings import PerfdocsError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Run:
    """One training job. The names match the keys of `perfdocs parse --format json`."""

    source: str
    reader: str
    status: str
    window: dict[str, int] | None
    figures: dict[str, float | None]
    config: dict[str, Any] = field(repr=False)
    findings: list[dict[str, Any]] = field(repr=False)
    steps: "pd.DataFrame" = field(repr=False)


def read_log(
    path: str | os.PathLike[str],
    *,
    facts: Mapping[str, Any] | None = None,
    window: str | None = None,
    statistic: str = "mean",
    reader: str | None = None,
) -> list[Run]:
    """The runs in a log or a job's folder. Raises PerfdocsError where it cannot be read."""
    method, catalogue = method_from(checked_facts(facts or {}), window, statistic, reader), catalogue_here()
    measurements, passed_over = [], []
    for job in find_jobs(Path(path)):
        try:
            measurements += measure_job(job, method, reader, catalogue)
        except PerfdocsError as problem:
            if not job.may_pass_over(problem):
                raise
            passed_over.append(problem)
    if not measurements:
        raise passed_over[0]
    return [
        Run(
            one.run.name,
            one.run.reader,
            one.status,
            one.window_summary(),
            one.figures.values,
            nested_facts(one.facts),
            [finding.as_dict() for finding in one.findings],
            one.steps_frame(),
        )
        for one in measurements
    ]


def load_results(project: str | os.PathLike[str] = ".") -> "pd.DataFrame":
    """A row for each stored result, failed and superseded ones too. `passing` ones may reach a table."""
    from perfdocs.project.project import open_project
    from perfdocs.results.frame import results_frame
    from perfdocs.results.load import load_store

    return results_frame(load_store(open_project(Path(project))).require_sound().results)
