"""Reading all the files of a job into runs, each step counted once."""

from dataclasses import replace

import numpy as np

from perfdocs.logs.detect import CONSOLE_READERS, read_source
from perfdocs.logs.folders import NOT_A_LOG, JobLogs
from perfdocs.logs.launches import Launch, Reading, join_launches
from perfdocs.model.steps import column, concat, is_report, length, take, usable, was_logged
from perfdocs.util.findings import Finding, PerfdocsError

_CONSOLES = {reader.name for reader in CONSOLE_READERS}
# How far a console's printed step time can be from the true one: in seconds, and as a share.
_ROUNDING = {"nemo-rl": (0.0051, 0.0), "megatron": (0.000051, 0.0), "nemo2": (0.0, 0.00051)}


def read_job(job: JobLogs, reader: str | None = None) -> list[Reading]:
    runs: list[Reading] = []
    problems: list[PerfdocsError] = []
    for chain in job.chains:
        launches: dict[str, list[Launch]] = {}
        for source in chain:
            try:
                name, found = read_source(source, reader)
            except PerfdocsError as problem:
                problems.append(problem)
            else:
                launches.setdefault(name, []).extend(found)
        for name, found in launches.items():
            runs += join_launches(found, name, job.name)
    if not runs:
        telling = [problem for problem in problems if problem.finding.code != "unknown-format"]
        raise next(iter(telling or problems), PerfdocsError("The folder holds no log.", job.name))
    if len(job.sources) == 1:
        return runs
    runs = _without_twins([run for run in runs if is_report(run.rows).any()] or runs[-1:])
    _add_side_facts(job, runs, problems)
    passed_over = [_as_warning(problem) for problem in problems if problem.finding.code not in NOT_A_LOG]
    for run in runs:
        run.findings += passed_over if reader is None else []
        run.name = run.sources[0].name if len(runs) > 1 else job.name
    return runs


def _as_warning(problem: PerfdocsError) -> Finding:
    return replace(problem.finding, severity="warning")


def _add_side_facts(job: JobLogs, runs: list[Reading], problems: list[PerfdocsError]) -> None:
    from perfdocs.frameworks.megatron.job_folder import side_facts

    for source in job.side_files:
        try:
            facts = side_facts(source)
        except PerfdocsError as problem:
            problems.append(problem)
            continue
        for run in runs:
            run.facts = facts | run.facts
            run.last_planned_step = run.last_planned_step or facts.get("steps")


def _without_twins(runs: list[Reading]) -> list[Reading]:
    """A console log leads, since it alone shows launches and endings; its twins add tags and facts."""
    kept: list[Reading] = []
    ranked = sorted(
        runs, key=lambda run: (run.reader not in _CONSOLES, -length(run.reports), run.reader != "tensorboard")
    )
    for run in ranked:
        twin = next((other for other in kept if _same_job(other, run)), None)
        if twin:
            _absorb(twin, run)
        else:
            kept.append(run)
    return [run for run in runs if any(run is other for other in kept)]


def _same_job(lead: Reading, other: Reading) -> bool:
    ours, theirs = lead.reports, other.reports
    _, here, there = np.intersect1d(ours["step"], theirs["step"], return_indices=True)
    if not len(here):
        return False
    name = "step_time_s" if "step_time_s" in ours and "step_time_s" in theirs else "tokens_per_s_per_gpu"
    a, b = column(ours, name)[here], column(theirs, name)[there]
    absolute, relative = _ROUNDING.get(lead.reader, (0.0, 0.0)) if name == "step_time_s" else (0.51, 0.0)
    if lead.reader == other.reader:
        absolute = relative = 0.0
    equal = usable(a) & (np.abs(a - b) <= absolute + (relative + 1e-6) * a)
    # A resume replaces a few steps in one file and not in the other.
    return bool(equal.mean() >= (1 if lead.reader == other.reader and len(here) < 3 else 0.6))


def _absorb(lead: Reading, other: Reading) -> None:
    """Take the twin's facts, the tags that the lead lacks, and the steps from before the lead begins."""
    lead.facts = other.facts | lead.facts
    lead.peak_memory_gib = lead.peak_memory_gib or other.peak_memory_gib
    lead.findings += [finding for finding in other.findings if finding.code == "damaged-record"]
    _, here, there = np.intersect1d(lead.rows["step"], other.rows["step"], return_indices=True)
    for name, values in other.rows.items():
        if name not in lead.rows and was_logged(values[there]).any():
            lead.rows[name] = np.full(length(lead.rows), np.nan)
            lead.rows[name][here] = values[there]
    earlier = take(other.rows, other.rows["step"] < lead.rows["step"][0])
    if length(earlier):
        launches = earlier["launch"].max() if is_report(earlier).any() else 0
        lead.rows["launch"] = lead.rows["launch"] + launches
        lead.rows = concat([take(lead.rows, slice(0)), earlier, lead.rows])
