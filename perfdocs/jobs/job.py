"""job.json: what a later shell needs to follow and collect a job, with the recipe as submitted."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from perfdocs.project.project import Project
from perfdocs.util import limits
from perfdocs.util.files import parse_json, read_text, write_if_changed
from perfdocs.util.findings import Finding, PerfdocsError
from perfdocs.util.schema import faults
from perfdocs.util.yamlio import require_format

FORMAT = 1
LOG_FILE, EXIT_FILE, SCRIPT_FILE = "run.log", "exit-status", "job.sbatch"

State = Literal[
    "pending",
    "running",
    "completed",
    "failed",
    "timeout",
    "preempted",
    "cancelled",
    "out-of-memory",
    "node-failure",
    "vanished",
]


class Job(BaseModel):
    format: Literal[1] = 1
    id: str
    recipe: dict[str, Any]
    model: dict[str, Any] | None
    release: str
    build: str | None
    cluster: str
    container: str | None
    commit: str | None
    command: str
    submitted_at: str
    slurm_id: str | None = None
    # A local job's runner, as its process id and start time.
    runner: tuple[int, float] | None = None
    state: State = "pending"
    detail: str = ""
    cancel_requested: bool = False
    # When Slurm first showed a state that a requeue also passes through.
    interrupted_at: float | None = None
    result: str | None = None

    @property
    def name(self) -> str:
        return str(self.recipe["name"])

    @property
    def is_live(self) -> bool:
        return self.state in ("pending", "running")


def job_folder(project: Project, job_id: str) -> Path:
    return project.root / ".perfdocs" / "jobs" / job_id


def save(project: Project, record: Job) -> None:
    write_if_changed(
        project.scratch("jobs") / record.id / "job.json", record.model_dump_json(indent=1) + "\n"
    )


def load(project: Project, job_id: str) -> Job:
    path = job_folder(project, job_id) / "job.json"
    shown = project.shown(path)
    raw = parse_json(read_text(path, limits.JSON_BYTES, shown), shown)
    require_format(raw.get("format") if isinstance(raw, dict) else None, FORMAT, shown)
    try:
        return Job.model_validate(raw)
    except ValidationError as invalid:
        message = f"The job record is damaged: {next(faults(invalid))[2]} Or delete it and import its log."
        raise PerfdocsError(message, shown, code="broken-record") from None


def load_all(project: Project) -> tuple[list[Job], list[Finding]]:
    records, problems = [], []
    for path in job_folder(project, "").glob("*/job.json"):
        try:
            records.append(load(project, path.parent.name))
        except PerfdocsError as problem:
            problems.append(problem.finding)
    return sorted(records, key=lambda record: record.submitted_at), problems
