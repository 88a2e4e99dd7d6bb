"""How planned, running and ended jobs are printed."""

import shlex
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from perfdocs.cli.output import print_records, say_findings
from perfdocs.model.metrics import format_metric
from perfdocs.util.text import printable

if TYPE_CHECKING:
    from perfdocs.jobs.executor import Plan
    from perfdocs.jobs.outcomes import Outcome
    from perfdocs.jobs.progress import Progress
    from perfdocs.project.project import Project

_FIGURES = ("step_time_s", "tokens_per_s_per_gpu")
_KEYS = (
    "recipe",
    "state",
    "status",
    "detail",
    "job",
    "slurm_id",
    "release",
    "run",
    "log",
    *_FIGURES,
    "handle",
)


def _record(project: "Project", outcome: "Outcome") -> dict[str, Any]:
    job, result = outcome.job, outcome.result
    return {
        "recipe": outcome.recipe,
        "state": outcome.state,
        "status": result
        and ("failed a check" if result.status == "ok" and not result.is_passing else result.status),
        "detail": outcome.detail,
        "job": job and job.id,
        "slurm_id": job.handle if job and job.executor == "slurm" else None,
        "handle": job and job.handle,
        "release": job.release if job else result and result.release,
        "run": result.id if result else job and job.result,
        "log": job and project.shown(job.folder),
        **{name: result and result.figures.get(name) for name in _FIGURES},
        "findings": [finding.as_dict() for finding in outcome.findings],
    }


def print_outcomes(project: "Project", outcomes: list["Outcome"], style: str) -> None:
    records = [_record(project, outcome) for outcome in outcomes]
    handle = ("slurm_id", "Slurm id") if any(one["slurm_id"] for one in records) else ("handle", "Handle")
    headings = {"recipe": "Recipe", "state": "State", handle[0]: handle[1], "status": "Status", "run": "Run"}
    headings |= {"step_time_s": "Step time (s)", "tokens_per_s_per_gpu": "Tokens/s/GPU", "detail": "Detail"}
    headings |= {} if any(outcome.result for outcome in outcomes) else {"release": "Release", "job": "Job"}
    keys = [key for key in headings if any(record[key] for record in records)]
    rows = [
        [format_metric(key, one[key]) if key in _FIGURES else one[key] or "" for key in keys]
        for one in records
    ]
    print_records(
        style, records, _KEYS, [headings[key] for key in keys], rows, [key in _FIGURES for key in keys]
    )


def report_outcomes(project: "Project", outcomes: list["Outcome"], style: str) -> NoReturn:
    say_findings(finding for outcome in outcomes for finding in outcome.findings)
    print_outcomes(project, outcomes, style)
    raise typer.Exit(1 if any(outcome.has_failed for outcome in outcomes) else 0)


def step_shower(name: str, show: Callable[[str], None]) -> Callable[["Progress"], None]:
    def on_progress(progress: "Progress") -> None:
        total = f" of {progress.steps:,}" if progress.steps else ""
        left = f", {timedelta(seconds=round(progress.seconds_left))} left" if progress.seconds_left else ""
        show(f"{name}: step {progress.step:,}{total}{left}")

    return on_progress


def print_plans(plans: list["Plan"], style: str) -> None:
    from perfdocs.jobs.running import script_of
    from perfdocs.util.secrets import redact_data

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
            print(one["script"] or f"{one['command']}\n")
        print(f"# Jobs: {len(plans)}. At most {sum(plan.gpu_hours for plan in plans):,.1f} GPU-hours in all.")
