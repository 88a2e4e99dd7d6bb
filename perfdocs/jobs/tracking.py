"""Following, stopping and collecting jobs from any shell."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import cast, get_args

from pydantic import TypeAdapter

from perfdocs.importing.drafts import ImportOptions, Launched
from perfdocs.importing.import_logs import import_jobs
from perfdocs.importing.parse_logs import usual_method
from perfdocs.importing.storing import Imported
from perfdocs.jobs.executor import Executor, Plan
from perfdocs.jobs.executors.slurm_commands import NO_ANSWER
from perfdocs.jobs.job import LOG_FILE, Job, linked, load_jobs, log_tails, updating, updating_all
from perfdocs.logs.folders import JobLogs, is_events
from perfdocs.logs.job_lines import Failures, State, failure
from perfdocs.logs.opening import LogFile
from perfdocs.logs.reading import find_jobs
from perfdocs.model.architecture import Model
from perfdocs.project.plugins import blaming, built_in
from perfdocs.project.project import Project
from perfdocs.recipes.book import load_book
from perfdocs.recipes.recipe import method_of
from perfdocs.recipes.trainer import ConfiguredTrainer
from perfdocs.results.measured import Measured
from perfdocs.util.findings import Finding, PerfdocsError, error, has_errors, noting, suggest, warning
from perfdocs.util.secrets import Scrubber, redact_data, secret_values

_SILENCE_SECONDS = 600
_CANCEL_SECONDS = 60
_UNTROUBLED = ("skipped", "submitted", "pending", "running", "completed")


@contextmanager
def executor_of(project: Project, job: Job) -> Iterator[Executor]:
    executor = project.plugins.get(Executor, job.executor)
    cluster = project.settings.clusters.get(job.cluster)
    with blaming(f"executor.{job.executor}"):
        yield executor(cluster.options if cluster else {})


def script_of(plan: Plan) -> str | None:
    with executor_of(plan.place.project, plan.job) as executor:
        return executor.script(plan)


def refreshed(project: Project, jobs: list[Job]) -> tuple[list[Job], list[Finding]]:
    """Where an executor gives no answer, which says nothing about a job, it keeps its last known state."""
    clusters: dict[object, list[Job]] = {}
    for job in (job for job in jobs if job.is_live):
        clusters.setdefault((job.executor, job.cluster, job.slurm_cluster), []).append(job)
    fresh, problems = {job.id: job for job in jobs}, list[Finding]()
    for together in clusters.values():
        with noting(problems):
            fresh |= {job.id: job for job in _polled(project, together)}
    return list(fresh.values()), list(dict.fromkeys(problems))


def _polled(project: Project, jobs: list[Job]) -> list[Job]:
    with updating_all(project, jobs) as jobs, executor_of(project, jobs[0]) as executor:
        live = [job for job in jobs if job.is_live]
        for job, answer in zip(live, executor._poll_all(live) if live else [], strict=True):
            state, detail = answer if isinstance(answer, tuple) else (answer, "")
            if state not in get_args(State):
                raise ValueError(f"poll gave {state!r}, which is none of {', '.join(get_args(State))}")
            job.state, job.detail = cast(State, state), str(detail)
        return jobs


def _is_stuck(project: Project, job: Job) -> bool:
    with executor_of(project, job) as executor:
        return executor._is_stuck(job)


def wait_for(project: Project, jobs: list[Job], seconds: float, on_poll: Callable[[Job], None]) -> list[Job]:
    """Ends when every job has, or can never start, or time is up. Jobs still live are left running."""
    started = heard = time.monotonic()
    while True:
        jobs, problems = refreshed(project, jobs)
        if not problems:
            heard = time.monotonic()
        # A controller that is busy now will answer later. Any other fault at the first look will stay.
        elif time.monotonic() - heard > _SILENCE_SECONDS or (
            heard == started and problems[0].code != NO_ANSWER
        ):
            raise PerfdocsError.of(problems[0])
        for job in jobs:
            on_poll(job)
        waited = time.monotonic() - started
        if waited > seconds or all(not job.is_live or _is_stuck(project, job) for job in jobs):
            return jobs
        time.sleep(min(30, 0.5 + waited / 4, max(0.5, seconds - waited)))


def _collect(project: Project, job: Job, logs: JobLogs) -> Imported:
    """Store an ended job's log under the recipe as submitted. A failed job is stored too, with its cause."""
    model = TypeAdapter(Model).validate_python(job.model) if job.model else None
    known = {"container": job.container, "commit": job.commit, "command": job.command}
    known["date"] = job.submitted_at[:10]
    ending = None if job.state == "completed" else failure(job.state, job.detail)
    secrets = _secrets_of(project, job)
    blamed = _last_words(job.folder, secrets) if job.state == "failed" else None
    options = ImportOptions(
        method_of(job.recipe, model, usual := usual_method(project)),
        project.catalogue,
        project.plugins,
        recipe=redact_data(job.recipe),
        build=job.build,
        launched=Launched(job.id, {key: value for key, value in known.items() if value}, ending, blamed),
        known_secrets=secrets,
        usual=usual,
    )
    (outcome,) = import_jobs(project, job.release, [logs], options)
    if isinstance(outcome, Finding):
        raise PerfdocsError.of(outcome)
    with updating(project, job) as stored:
        stored.result = job.result = outcome[0].result.id
    return outcome[0]


def _logs_of(project: Project, job: Job) -> JobLogs:
    job = job.model_copy(update={"folder": linked(project, job.folder)})
    with executor_of(project, job) as executor:
        log = job.folder / executor.logs(job)
    if log.is_dir() or job.recipe["fields"].get("trainer") in built_in(ConfiguredTrainer):
        folder = log if log.is_dir() else job.folder
        with suppress(PerfdocsError):
            found = find_jobs(folder)
            if whole := [one for one in found if one.name == str(folder) and one.sources]:
                return whole[0]
            if job.handed_over and (own := [one for one in found if one.launcher and one.sources]):
                return own[-1]
            if log.is_dir():
                return JobLogs(project.shown(folder), [chain for one in found for chain in one.chains])
    if not log.exists() and log != job.folder / LOG_FILE and job.state == "completed":
        raise PerfdocsError(f"The executor {job.executor} names this log, which does not exist.", log)
    if not log.is_file():
        (log := job.folder / LOG_FILE).touch()
    console = [LogFile(project.shown(log), log, log.stat().st_size)]
    # Of several runs the last is the job's, so the console counts first if it gives a figure.
    return JobLogs(project.shown(log), [*_left_in(job.folder, log), console])


def _left_in(folder: Path, console: Path) -> list[list[LogFile]]:
    """What the trainer wrote to the job's folder in a layout or a container that we know."""
    chains = []
    with suppress(PerfdocsError):
        for found in find_jobs(folder):
            for chain in found.chains:
                is_known = found.launcher or is_events(file := Path(chain[0].name)) or file.suffix == ".wandb"
                chains += [chain] if is_known and chain[0].path != console else []
    return chains


@dataclass
class Outcome:
    """One line of the summary of `run`, `jobs`, `collect` or `cancel`."""

    recipe: str
    state: str
    detail: str = ""
    job: Job | None = None
    result: Measured | None = None
    findings: list[Finding] = field(default_factory=list)

    @classmethod
    def of(cls, job: Job) -> "Outcome":
        return cls(job.name, job.state, job.detail, job)

    @property
    def has_failed(self) -> bool:
        is_flawed = self.result is not None and not self.result.is_passing
        return is_flawed or self.state not in _UNTROUBLED or has_errors(self.findings)


def known_jobs(project: Project, wanted: Callable[[Job], bool]) -> tuple[list[Job], list[Finding]]:
    """With their present states. Where an executor does not answer, the last known ones, and a warning."""
    jobs, problems = load_jobs(project)
    jobs, unanswered = refreshed(project, [job for job in jobs if wanted(job)])
    return jobs, [replace(problem, severity="warning") for problem in (*problems, *unanswered)]


def named_jobs(project: Project, names: Sequence[str]) -> tuple[list[Job], list[Finding]]:
    """By job id, Slurm id, recipe or suite; with no name, all."""
    suites = load_book(project).suites if names else {}
    wanted = {name: {name, *(suites[name].recipes if name in suites else ())} for name in names}

    def matches(job: Job, name: str) -> bool:
        return not wanted[name].isdisjoint((job.id, job.handle, job.name)) or fnmatchcase(job.name, name)

    jobs, problems = known_jobs(project, lambda job: not names or any(matches(job, name) for name in names))
    for name in names:
        if not any(matches(job, name) for job in jobs):
            known = {job.name for job in load_jobs(project)[0]}
            raise PerfdocsError(f"No job has the id or recipe '{name}'. {suggest(name, known)}")
    return jobs, problems


def gather(project: Project, job: Job) -> Outcome:
    """Stores an ended job's log."""
    outcome = Outcome.of(job)
    if not job.is_live:
        with noting(outcome.findings):
            logs = _logs_of(project, job)
            # Cancelled while it waited, it says nothing of its recipe.
            if (
                job.state == "cancelled"
                and job.cancel_requested
                and not any(one.size for one in logs.sources)
            ):
                with updating(project, job) as stored:
                    stored.result = ""
                return outcome
            imported = _collect(project, job, logs)
            outcome.result, outcome.findings = imported.result, imported.findings
            if job.state == "failed" and "ended in: out of memory" in (imported.result.failure or ""):
                outcome.detail = ", ".join(filter(None, ["out of memory", job.detail]))
    return outcome


def _secrets_of(project: Project, job: Job) -> list[str]:
    """A job's record holds none, so they are looked up where the job got them."""
    environments = [cluster.env for cluster in project.settings.clusters.values()]
    with suppress(PerfdocsError):
        environments.append(load_book(project).recipe(job.name).section("env"))
    return secret_values(*environments)


def await_and_gather(
    project: Project, jobs: list[Job], seconds: float, on_poll: Callable[[Job], None]
) -> list[Outcome]:
    outcomes = [gather(project, job) for job in wait_for(project, jobs, seconds, on_poll)]
    for outcome in outcomes:
        if outcome.job and outcome.job.is_live:
            cause = (
                f"has no known state: {outcome.detail}" if outcome.job.unseen_since else "outlasted the wait"
            )
            advice = "Use 'perfdocs collect' later, or 'perfdocs cancel'."
            late = error("still-live", f"{outcome.recipe}: the job {cause}. {advice}")
            outcome.findings.append(
                replace(next(never_starting(project, [outcome.job]), late), severity="error")
            )
    return outcomes


def never_starting(project: Project, jobs: Sequence[Job]) -> Iterator[Finding]:
    for job in (job for job in jobs if job.is_live and not job.unseen_since):
        with suppress(PerfdocsError):
            if _is_stuck(project, job):
                advice = f"Have that lifted, or use 'perfdocs cancel {job.id}' and change the request."
                yield warning("still-live", f"{job.name}: the job cannot start ({job.detail}). {advice}")


def cancel_jobs(project: Project, names: Sequence[str], *, everything: bool) -> list[Outcome]:
    live = [job for job in named_jobs(project, names)[0] if job.is_live]
    if len(live) > 1 and not names and not everything:
        raise PerfdocsError(f"{len(live)} jobs are live. Name those to cancel, or give --all.")
    problems = list[Finding]()
    for job in live:
        # One cluster that does not answer must not spare the jobs of another.
        with noting(problems):
            with executor_of(project, job) as executor:
                executor.cancel(job)
            with updating(project, job) as stored:
                stored.cancel_requested = True
    if problems:
        raise PerfdocsError.of(problems[0])
    return [Outcome.of(job) for job in wait_for(project, live, _CANCEL_SECONDS, lambda job: None)]


_COMPLAINT = re.compile(r"\berror:|not found|unrecognized option|No such file|Permission denied", re.I)
# These follow a failure of any kind.
_AFTERMATH = re.compile(r"Traceback \(most|srun: error: \S+ tasks? |\*\*\* STEP \S+ ON")
_NO_PYXIS = "srun: unrecognized option '--container-"


def _last_words(folder: Path, known_secrets: list[str]) -> Finding | None:
    """What a failed job's log blames, which says more than its exit status."""
    # Scrubbed before any line is shortened, which could cut a secret in two.
    for text in map(Scrubber(known_secrets).text, log_tails(folder)):
        if found := _blamed([line for line in text.splitlines() if not _AFTERMATH.search(line)]):
            return found
    return None


def _blamed(lines: list[str]) -> Finding | None:
    if any(line.startswith(_NO_PYXIS) for line in lines):
        return failure("error", "this Slurm has no Pyxis, which the cluster's 'image' needs")
    failures = Failures("")
    handlers = failures.handlers()
    for number, line in enumerate(lines):
        if marker := next((marker for marker in handlers if marker in line), None):
            handlers[marker](f"{line}\n", number)
    if known := failures.between(0, len(lines)):
        return Finding("error", known.code, known.message)
    complaint = next(filter(_COMPLAINT.search, reversed(lines)), None)
    return failure("error", complaint.strip()[:200]) if complaint else None
