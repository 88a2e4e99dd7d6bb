"""Following, stopping and collecting jobs from any shell."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import cast, get_args

from pydantic import TypeAdapter

from perfdocs.jobs.executor import Executor
from perfdocs.jobs.job import LOG_FILE, Job, updating
from perfdocs.logs.failures import failure
from perfdocs.logs.folders import JobLogs
from perfdocs.logs.opening import LogFile
from perfdocs.logs.reading import find_jobs
from perfdocs.model.architecture import Model
from perfdocs.model.endings import State
from perfdocs.project.plugins import blaming, built_in
from perfdocs.project.project import Project
from perfdocs.recipes.recipe import method_of
from perfdocs.recipes.trainer import ConfiguredTrainer
from perfdocs.results.drafts import ImportOptions, Launched
from perfdocs.results.importing import Imported, import_jobs
from perfdocs.util.findings import Finding, PerfdocsError

_SILENCE_SECONDS = 600
_CANCEL_SECONDS = 60


@contextmanager
def executor_of(project: Project, job: Job) -> Iterator[Executor]:
    executor, cluster = (
        project.plugins.get(Executor, job.executor),
        project.settings.clusters.get(job.cluster),
    )
    with blaming(f"executor.{job.executor}"):
        yield executor(cluster.options if cluster else {})


def refreshed(project: Project, job: Job) -> Job:
    """Raises where the executor gives no answer, which says nothing about the job."""
    if not job.is_live:
        return job
    with updating(project, job) as job, executor_of(project, job) as executor:
        if job.is_live:
            answer = executor.poll(job)
            state, detail = answer if isinstance(answer, tuple) else (answer, "")
            if state not in get_args(State):
                raise ValueError(f"poll gave {state!r}, which is none of {', '.join(get_args(State))}")
            job.state, job.detail = cast(State, state), str(detail)
        return job


def is_stuck(project: Project, job: Job) -> bool:
    with executor_of(project, job) as executor:
        return executor._is_stuck(job)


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
        except PerfdocsError:
            if time.monotonic() - heard > _SILENCE_SECONDS or heard == started:
                raise
        for job in jobs:
            on_poll(job)
        waited = time.monotonic() - started
        if waited > seconds or all(not job.is_live or is_stuck(project, job) for job in jobs):
            return jobs
        time.sleep(min(30, 0.5 + waited / 30))


def cancel(project: Project, jobs: list[Job]) -> list[Job]:
    for job in jobs:
        with executor_of(project, job) as executor:
            executor.cancel(job)
        with updating(project, job) as stored:
            stored.cancel_requested = True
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
    ending = None if job.state == "completed" else failure(job.state, job.detail)
    options = ImportOptions(
        method_of(job.recipe, model),
        project.catalogue,
        project.plugins,
        recipe=job.recipe,
        build=job.build,
        launched=Launched(job.id, {key: value for key, value in known.items() if value}, ending),
        known_secrets=secrets,
    )
    (outcome,) = import_jobs(project, job.release, [_logs_of(project, job)], options)
    if isinstance(outcome, Finding):
        raise PerfdocsError.of(outcome)
    with updating(project, job) as stored:
        stored.result = job.result = outcome[0].result.id
    return outcome[0]


def _logs_of(project: Project, job: Job) -> JobLogs:
    with executor_of(project, job) as executor:
        log = job.folder / executor.logs(job)
    if log.is_dir() or job.recipe["fields"].get("trainer") in built_in(ConfiguredTrainer):
        folder = log if log.is_dir() else job.folder
        with suppress(PerfdocsError):
            found = find_jobs(folder)
            if whole := [one for one in found if one.name == str(folder) and one.sources]:
                return whole[0]
            if log.is_dir():
                return JobLogs(project.shown(folder), [chain for one in found for chain in one.chains])
    if not log.is_file():
        (log := job.folder / LOG_FILE).touch()
    return JobLogs(project.shown(log), [[LogFile(project.shown(log), log, log.stat().st_size)]])
