"""Following, stopping and collecting jobs from any shell."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import psutil
from filelock import FileLock
from pydantic import TypeAdapter

from perfdocs.jobs import job as records
from perfdocs.jobs.executors import local, slurm
from perfdocs.jobs.job import Job
from perfdocs.logs.failures import Failure
from perfdocs.logs.folders import JobLogs, find_jobs
from perfdocs.logs.opening import LogFile
from perfdocs.model.architecture import Model
from perfdocs.project.project import Project
from perfdocs.recipes.recipe import method_of
from perfdocs.results.drafts import ImportOptions, Launched
from perfdocs.results.importing import Imported, import_jobs
from perfdocs.util.findings import PerfdocsError

_SILENCE_SECONDS = 600
_CANCEL_SECONDS = 60


def _update(project: Project, job_id: str, change: Callable[[Job], None]) -> Job:
    """Several shells may follow one job, so each change starts from the record on disk."""
    with FileLock(project.scratch("locks") / "jobs.lock"):
        record = records.load(project, job_id)
        change(record)
        records.save(project, record)
        return record


def refreshed(project: Project, record: Job) -> Job:
    def refresh(record: Job) -> None:
        if record.is_live and record.slurm_id:
            slurm.refresh(record, records.job_folder(project, record.id))
        elif record.is_live and local.runner_of(record) is None:
            local.stop_processes(record.id)
            record.state, record.detail = "vanished", "the perfdocs process that ran it was killed"

    if not record.is_live or (not record.slurm_id and local.runner_of(record)):
        return records.load(project, record.id)
    return _update(project, record.id, refresh)


def wait_for(
    project: Project, jobs: Iterable[Job], seconds: float, on_poll: Callable[[Job], None]
) -> list[Job]:
    """Ends when every job has, or can never start, or time is up. Jobs still live are left running."""
    jobs = list(jobs)
    started = heard = time.monotonic()
    while True:
        try:
            jobs = [refreshed(project, job) for job in jobs]
            heard = time.monotonic()
        except slurm.SlurmUnreachableError:
            if time.monotonic() - heard > _SILENCE_SECONDS or heard == started:
                raise
        for job in jobs:
            on_poll(job)
        waited = time.monotonic() - started
        if waited > seconds or all(not job.is_live or slurm.will_not_start(job) for job in jobs):
            return jobs
        time.sleep(min(30, 0.5 + waited / 30))


def cancel(project: Project, jobs: list[Job]) -> list[Job]:
    for job in jobs:
        if job.slurm_id:
            slurm.cancel(job)
            _update(project, job.id, lambda record: setattr(record, "cancel_requested", True))
        elif runner := local.runner_of(job):
            with suppress(psutil.Error):
                runner.terminate()
    return wait_for(project, jobs, _CANCEL_SECONDS, lambda job: None)


def collect(project: Project, job: Job, secrets: list[str]) -> Imported:
    """Store an ended job's log under the recipe as submitted. A failed job is stored too, with its cause."""
    model = TypeAdapter(Model).validate_python(job.model) if job.model else None
    known = {
        "container": job.container,
        "commit": job.commit,
        "command": job.command,
        "date": job.submitted_at[:10],
    }
    failure = None if job.state == "completed" else Failure(job.state, job.detail)
    options = ImportOptions(
        method_of(job.recipe, model),
        project.catalogue,
        recipe=job.recipe,
        build=job.build,
        launched=Launched(job.id, {key: value for key, value in known.items() if value}, failure),
        known_secrets=secrets,
    )
    (outcome,) = import_jobs(project, job.release, [_logs_of(project, job)], options)
    if outcome.problem:
        raise outcome.problem
    imported = outcome.runs[0]
    _update(project, job.id, lambda record: setattr(record, "result", imported.result.id))
    job.result = imported.result.id
    return imported


def _logs_of(project: Project, job: Job) -> JobLogs:
    folder = records.job_folder(project, job.id)
    log = folder / records.LOG_FILE
    if job.recipe["fields"].get("trainer") == "nemo-rl":
        with suppress(PerfdocsError):
            whole = [found for found in find_jobs(folder) if found.name == str(folder) and found.sources]
            if whole:
                return whole[0]
    log.touch()
    return JobLogs(project.shown(log), [[LogFile(project.shown(log), log, log.stat().st_size)]])
