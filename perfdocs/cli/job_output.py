"""How planned, running and ended jobs are printed."""

import shlex
import sys
from typing import Any, NoReturn

from perfdocs.cli.common import RATE_HEADINGS, print_records, say, say_findings
from perfdocs.importing.writing import ignored_results
from perfdocs.jobs.executor import Plan
from perfdocs.jobs.job import Job
from perfdocs.jobs.tracking import Outcome, await_and_gather, script_of
from perfdocs.model.metrics import format_metric
from perfdocs.project.project import Project
from perfdocs.util.findings import printable
from perfdocs.util.secrets import redact, redact_data

_FIGURES = tuple(RATE_HEADINGS)
_WORDS = ("recipe", "state", "status", "detail", "job", "handle", "release", "run", "log")


def _record(project: Project, outcome: Outcome) -> dict[str, Any]:
    job, result = outcome.job, outcome.result
    return {
        "recipe": outcome.recipe,
        "state": outcome.state,
        "status": result
        and ("failed a check" if result.status == "ok" and not result.is_passing else result.status),
        "detail": outcome.detail,
        "job": job and job.id,
        "handle": job and job.handle,
        "release": job.release if job else result and result.release,
        "run": result.id if result else (job and job.result) or None,
        "log": job and project.shown(job.folder),
        **{name: result and result.figures.get(name) for name in _FIGURES},
        "findings": [finding.as_dict() for finding in outcome.findings],
    }


def print_outcomes(project: Project, outcomes: list[Outcome], style: str) -> None:
    records = [_record(project, outcome) for outcome in outcomes]
    is_slurm = all(one.job.executor == "slurm" for one in outcomes if one.job and one.job.handle)
    handle = "Slurm id" if is_slurm else "Handle"
    headings = {"recipe": "Recipe", "state": "State", "handle": handle, "status": "Status", "run": "Run"}
    headings |= RATE_HEADINGS | {"detail": "Detail"}
    headings |= {} if any(outcome.result for outcome in outcomes) else {"release": "Release", "job": "Job"}
    shown = {key: heading for key, heading in headings.items() if any(record[key] for record in records)}
    rows = [
        [format_metric(key, one[key]) if key in _FIGURES else one[key] or "" for key in shown]
        for one in records
    ]
    numeric = [key in _FIGURES for key in shown]
    print_records(style, records, (*_WORDS, *_FIGURES), list(shown.values()), rows, numeric)


def report_outcomes(project: Project, outcomes: list[Outcome], style: str) -> NoReturn:
    say_findings(finding for outcome in outcomes for finding in outcome.findings)
    print_outcomes(project, outcomes, style)
    say_findings(ignored_results(project) if any(outcome.result for outcome in outcomes) else ())
    sys.exit(1 if any(outcome.has_failed for outcome in outcomes) else 0)


def awaited(project: Project, live: list[Job], seconds: int) -> list[Outcome]:
    states: dict[str, str] = {}

    def on_poll(job: Job) -> None:
        if states.get(job.id) != job.state:
            states[job.id] = job.state
            say(f"{job.name}: {job.state}{f' ({job.detail})' if job.detail else ''}")

    try:
        return await_and_gather(project, live, seconds, on_poll)
    except KeyboardInterrupt:
        say("Stopped waiting. The jobs go on: see 'perfdocs jobs', 'perfdocs collect' and 'perfdocs cancel'.")
        raise


def print_plans(plans: list[Plan], style: str) -> None:
    records: list[dict[str, Any]] = [
        {
            "recipe": plan.job.name,
            "nodes": plan.place.nodes,
            "time_limit": plan.time_limit,
            "gpu_hours": plan.gpu_hours,
            "command": shlex.join(redact_data(plan.command.arguments)),
            "script": script_of(plan),
        }
        for plan in plans
    ]
    if style in ("json", "csv"):
        print_records(style, records, ("recipe", "nodes", "time_limit", "gpu_hours", "command"))
    else:
        for one in records:
            cost = f"time limit {one['time_limit']}, at most {one['gpu_hours']:,.1f} GPU-hours"
            print(printable(f"# {one['recipe']}: nodes {one['nodes']}, {cost}"))
            print(redact(one["script"] or f"{one['command']}\n"))
        print(f"# Jobs: {len(plans)}. At most {sum(plan.gpu_hours for plan in plans):,.1f} GPU-hours in all.")
