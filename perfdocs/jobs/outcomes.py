"""jobs, collect and cancel."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from perfdocs.jobs import tracking
from perfdocs.jobs.job import Job, load_jobs
from perfdocs.project.project import Project
from perfdocs.recipes.book import load_book
from perfdocs.results.measured import Measured
from perfdocs.util.findings import Finding, PerfdocsError, error, suggest
from perfdocs.util.secrets import secret_values

_UNTROUBLED = ("skipped", "submitted", "pending", "running", "completed")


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
        return (
            is_flawed
            or self.state not in _UNTROUBLED
            or any(one.severity == "error" for one in self.findings)
        )


def known_jobs(project: Project, wanted: Callable[[Job], bool]) -> tuple[list[Job], list[Finding]]:
    """With their present states. Where an executor does not answer, the last known ones, and a warning."""
    jobs, problems = load_jobs(project)
    jobs = [job for job in jobs if wanted(job)]
    silent = set()
    for position, job in enumerate(jobs):
        try:
            jobs[position] = job if job.executor in silent else tracking.refreshed(project, job)
        except PerfdocsError as problem:
            problems.append(problem.finding)
            silent.add(job.executor)
    return jobs, [replace(problem, severity="warning") for problem in problems]


def named_jobs(project: Project, names: Sequence[str]) -> tuple[list[Job], list[Finding]]:
    """By job id, Slurm id, recipe or suite; with no name, all."""
    suites = load_book(project).suites if names else {}
    wanted = {name: {name, *(suites[name].recipes if name in suites else ())} for name in names}

    def matches(job: Job, name: str) -> bool:
        return not wanted[name].isdisjoint((job.id, job.handle, job.name))

    jobs, problems = known_jobs(project, lambda job: not names or any(matches(job, name) for name in names))
    for name in names:
        if not any(matches(job, name) for job in jobs):
            known = {job.name for job in load_jobs(project)[0]}
            raise PerfdocsError(f"No job has the id or recipe '{name}'. {suggest(name, known)}")
    return jobs, problems


def gather(project: Project, job: Job) -> Outcome:
    """Stores an ended job's log."""
    outcome = Outcome.of(job)
    if job.is_live:
        return outcome
    try:
        imported = tracking.collect(project, job, _secrets_of(project, job))
    except PerfdocsError as problem:
        outcome.findings = [problem.finding]
    else:
        outcome.result, outcome.findings = imported.result, imported.findings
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
    outcomes = [gather(project, job) for job in tracking.wait_for(project, jobs, seconds, on_poll)]
    for outcome in outcomes:
        if outcome.job and outcome.job.is_live:
            cause = (
                f"cannot start ({outcome.detail})"
                if tracking.is_stuck(project, outcome.job)
                else "outlasted the wait"
            )
            message = (
                f"{outcome.recipe}: the job {cause}. Use 'perfdocs collect' later, or 'perfdocs cancel'."
            )
            outcome.findings.append(error("still-live", message))
    return outcomes


def cancel_jobs(project: Project, names: Sequence[str], *, everything: bool) -> list[Outcome]:
    live = [job for job in named_jobs(project, names)[0] if job.is_live]
    if len(live) > 1 and not names and not everything:
        raise PerfdocsError(f"{len(live)} jobs are live. Name those to cancel, or give --all.")
    return [Outcome.of(job) for job in tracking.cancel(project, live)]
