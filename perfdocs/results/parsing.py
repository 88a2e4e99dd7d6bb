"""parse: figures from logs, with no project and nothing written."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from perfdocs.logs.detect import check_reader_name
from perfdocs.logs.folders import JobLogs, find_jobs
from perfdocs.logs.reading import read_job
from perfdocs.measure.measurement import Measurement, Method, measure
from perfdocs.measure.window import Window
from perfdocs.model.catalogue import Catalogue, builtin_catalogue
from perfdocs.model.facts import Facts
from perfdocs.project.locate import SETTINGS_FILE, find_root
from perfdocs.util import limits
from perfdocs.util.files import read_text
from perfdocs.util.findings import Finding, PerfdocsError

Summary = dict[str, Any]


def method_from(given: Facts, window: str | None, statistic: str, reader: str | None) -> Method:
    check_reader_name(reader)
    if statistic not in ("mean", "median"):
        raise PerfdocsError(f"'{statistic}' is no statistic. Give mean or median.")
    return Method(Window.parse(window), "median" if statistic == "median" else "mean", given)


def catalogue_here() -> Catalogue:
    """The project's, if it adds to ours. Loading the project's schema slows start-up."""
    root = find_root(Path.cwd())
    text = read_text(root / SETTINGS_FILE, limits.YAML_BYTES, SETTINGS_FILE) if root else ""
    if root and re.search(r"""^[^#\n]{0,200}?\b(?:models|systems)["']? {0,20}:""", text, re.M):
        from perfdocs.project.project import project_from

        return project_from(root, text).catalogue
    return builtin_catalogue()


def jobs_at(paths: Sequence[Path]) -> tuple[list[JobLogs], list[Finding]]:
    jobs, problems = [], []
    for path in dict.fromkeys(paths):
        try:
            jobs += find_jobs(path)
        except PerfdocsError as problem:
            problems.append(problem.finding)
    return jobs, problems


def unread(job: JobLogs, problem: PerfdocsError) -> Finding:
    """A file that merely lay in a folder, and is no log, gets a warning and not an error."""
    if job.may_pass_over(problem):
        return replace(
            problem.finding, severity="warning", message="Passed over: it is no log that perfdocs reads."
        )
    return problem.finding


def measure_job(job: JobLogs, method: Method, reader: str | None, catalogue: Catalogue) -> list[Measurement]:
    return [measure(run, method, catalogue) for run in read_job(job, reader)]


def _summaries(
    job: JobLogs, method: Method, reader: str | None, catalogue: Catalogue
) -> list[Summary] | Finding:
    try:
        return [measurement.summary() for measurement in measure_job(job, method, reader, catalogue)]
    except PerfdocsError as problem:
        return unread(job, problem)


def parse_logs(paths: Sequence[Path], method: Method, reader: str | None) -> Iterator[Summary | Finding]:
    """A summary for each run, and a finding for each log that cannot be read."""
    jobs, problems = jobs_at(paths)
    yield from problems
    work = partial(_summaries, method=method, reader=reader, catalogue=catalogue_here())
    if len(jobs) == 1 or any(source.size is None for job in jobs for source in job.sources):
        outcomes: Iterator[list[Summary] | Finding] = map(work, jobs)
    else:
        from perfdocs.util.parallel import parallel_map

        outcomes = parallel_map(work, jobs)
    for outcome in outcomes:
        yield from [outcome] if isinstance(outcome, Finding) else outcome
