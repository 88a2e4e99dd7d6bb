"""A job's folder, and its job.json: what a later shell needs to follow and collect it.

The folders lie in git's own, which `git clean` spares and the nodes share.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from perfdocs.logs.job_lines import State
from perfdocs.project.project import Project
from perfdocs.util import limits
from perfdocs.util.files import digest, parse_json, read_text, write_if_changed
from perfdocs.util.findings import Finding, PerfdocsError, noting
from perfdocs.util.git import Git
from perfdocs.util.schema import faults
from perfdocs.util.secrets import redact
from perfdocs.util.yamlio import require_format


def links_folder(project: Project) -> Path:
    """Has each job's folder, or a link to it."""
    return project.root / ".perfdocs" / "jobs"


def jobs_home(project: Project) -> Path:
    """For new jobs. The nodes are only known to share the file system that the project lies on."""
    answer = Git(project.root).answer("rev-parse", "--absolute-git-dir", "--show-prefix") or ""
    git_folder, _, prefix = answer.partition("\n")
    if not os.access(git_folder, os.W_OK) or Path(git_folder).stat().st_dev != project.root.stat().st_dev:
        return links_folder(project)
    # One repository may hold several projects.
    return Path(git_folder, "perfdocs", f"jobs-{digest(prefix, 8)}" if prefix else "jobs")


def job_folders(project: Project) -> list[Path]:
    homes = dict.fromkeys((links_folder(project), jobs_home(project)))
    return list(
        {one.name: one.resolve() for home in homes for one in home.glob("*") if one.is_dir()}.values()
    )


def linked(project: Project, folder: Path) -> Path:
    """A job's folder as people find it, which is the same on every machine."""
    link = project.scratch("jobs") / folder.name
    with suppress(OSError):
        link.symlink_to(os.path.relpath(folder, link.parent.resolve()), target_is_directory=True)
    return link if link.is_dir() else folder


FORMAT = 2
LOG_FILE, EXIT_FILE, SCRIPT_FILE, RECORD_FILE = "run.log", "exit-status", "job.sbatch", "job.json"


def log_tails(folder: Path) -> Iterator[str]:
    """The end of the job's own log, and of Slurm's for a trainer that brings its own script."""
    for log in filter(Path.is_file, (folder / LOG_FILE, folder / "slurm.out")):
        with log.open("rb") as stream:
            stream.seek(max(0, log.stat().st_size - limits.MIB))
            yield stream.read().decode(errors="replace")


class HandedOver(BaseModel):
    """Of a job that a team's own launcher submitted."""

    # From the job's folder.
    logs: str
    # Its name in Slurm, which the launcher chose.
    slurm_name: str | None = None
    # The jobs that were chained before the last one.
    earlier: list[str] = Field(default_factory=list)


class Job(BaseModel):
    format: Literal[2] = 2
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
    folder: Path = Field(exclude=True)
    executor: str
    # What its executor knows it by.
    handle: str | None = None
    # The process that runs a local job, or is submitting another: its id and start time.
    runner: tuple[int, float] | None = None
    state: State = "pending"
    detail: str = ""
    cancel_requested: bool = False
    # When Slurm first showed a state that a requeue also passes through.
    interrupted_at: float | None = None
    # When Slurm first answered without it, while nothing showed that it had ended.
    unseen_since: float | None = None
    # Slurm's own name for its cluster, the name that the cluster's settings give it, and who submitted it.
    slurm_cluster: str | None = None
    slurm_name: str | None = None
    user: int | None = None
    # Its run's id once it is collected, which is empty if nothing was stored.
    result: str | None = None
    handed_over: HandedOver | None = None

    @property
    def name(self) -> str:
        return str(self.recipe["name"])

    @property
    def is_live(self) -> bool:
        return self.state in ("pending", "running")

    def save(self) -> None:
        self.detail = redact(self.detail)
        write_if_changed(self.folder / RECORD_FILE, self.model_dump_json(indent=1) + "\n")


def jobs_lock(project: Project) -> FileLock:
    return FileLock(project.scratch("locks") / "jobs.lock")


@contextmanager
def updating(project: Project, job: Job) -> Iterator[Job]:
    with updating_all(project, [job]) as (fresh,):
        yield fresh


@contextmanager
def updating_all(project: Project, jobs: Sequence[Job]) -> Iterator[list[Job]]:
    """Several shells may follow one job, so each change starts from the record on disk."""
    with jobs_lock(project):
        yield (fresh := [load_job(project, job.folder) for job in jobs])
        for job in fresh:
            job.save()
            linked(project, job.folder)


def _upgraded(record: dict[str, Any]) -> dict[str, Any]:
    """In format 1 the handle is `slurm_id`, and the executor may be missing."""
    if record["format"] != 1:
        return record
    handle = record.get("slurm_id")
    return {"executor": "slurm" if handle else "local", **record, "handle": handle, "format": FORMAT}


def load_job(project: Project, folder: Path) -> Job:
    path = folder / RECORD_FILE
    shown = project.shown(path)
    raw = parse_json(read_text(path, limits.JSON_BYTES, shown), shown)
    require_format(raw.get("format") if isinstance(raw, dict) else None, FORMAT, shown)
    try:
        return Job.model_validate(_upgraded(raw) | {"folder": folder})
    except ValidationError as invalid:
        message = f"The job record is damaged: {next(faults(invalid))[2]} Or delete it and import its log."
        raise PerfdocsError(message, shown, code="broken-record") from None


def load_jobs(project: Project) -> tuple[list[Job], list[Finding]]:
    records, problems = [], list[Finding]()
    for folder in job_folders(project):
        with noting(problems):
            records += [load_job(project, folder)] if (folder / RECORD_FILE).exists() else []
    return sorted(records, key=lambda record: record.submitted_at), problems
