"""run: which jobs are needed, and starting them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from perfdocs.jobs.executor import Plan
from perfdocs.jobs.job import Job
from perfdocs.jobs.outcomes import Outcome, gather, known_jobs
from perfdocs.jobs.plan import Target, plan_job
from perfdocs.jobs.progress import Progress
from perfdocs.jobs.tracking import executor_of
from perfdocs.project.project import Project
from perfdocs.recipes.book import Book
from perfdocs.recipes.lint import lint_selected
from perfdocs.recipes.recipe import Recipe, fingerprint
from perfdocs.results.editions import Results
from perfdocs.results.load import load_store
from perfdocs.util.findings import Finding, PerfdocsError, error, has_errors


@dataclass
class Agenda:
    """What one `run` will do. Lint errors leave it empty."""

    findings: list[Finding]
    plans: list[Plan] = field(default_factory=list)
    # Recipes that need no new job, or can have none.
    settled: list[Outcome] = field(default_factory=list)


def plan_runs(
    project: Project,
    book: Book,
    names: Sequence[str],
    target: Target,
    *,
    repeat: int,
    force: bool,
    dry_run: bool,
) -> Agenda:
    agenda = Agenda(lint_selected(book, names, project))
    if has_errors(agenda.findings):
        return agenda
    recipes = [book.recipe(name) for name in book.expand(names)]
    jobs = [] if force else _open_jobs(project, target, recipes, agenda, dry_run)
    results = Results(project, book, load_store(project, target.release))
    of_build = results.frame[results.frame.build.isin([target.build])]
    for recipe in recipes:
        done = [] if force else results.evidence(recipe, of_build)
        live = [
            job for job in jobs if job.name == recipe.name and fingerprint(job.recipe) == recipe.fingerprint
        ]
        agenda.settled += [Outcome(recipe.name, "skipped", "it has a live job", job) for job in live]
        if done:
            agenda.settled.append(
                Outcome(recipe.name, "skipped", "it has a current, passing result", result=done[-1])
            )
        try:
            agenda.plans += [_plan(project, recipe, target) for _ in range(repeat - len(done) - len(live))]
        except PerfdocsError as problem:
            agenda.settled.append(Outcome(recipe.name, "refused", findings=[problem.finding]))
    return agenda


def _open_jobs(
    project: Project, target: Target, recipes: list[Recipe], agenda: Agenda, dry_run: bool
) -> list[Job]:
    """The live jobs. Those that ended unseen are collected first, or they would be run again."""
    names = {recipe.name for recipe in recipes}

    def is_ours(job: Job) -> bool:
        return (
            job.result is None
            and job.name in names
            and (job.release, job.build) == (target.release, target.build)
        )

    jobs, problems = known_jobs(project, is_ours)
    agenda.findings += problems
    if dry_run:
        return [job for job in jobs if job.is_live or job.state == "completed"]
    for job in jobs:
        if not job.is_live:
            gather(project, job)
    return [job for job in jobs if job.is_live]


def _plan(project: Project, recipe: Recipe, target: Target) -> Plan:
    plan = plan_job(project, recipe, target)
    # A script that cannot be written is refused now, before anything is submitted.
    script_of(plan)
    return plan


def script_of(plan: Plan) -> str | None:
    with executor_of(plan.place.project, plan.job) as executor:
        return executor.script(plan)


def start(project: Project, plan: Plan, on_progress: Callable[[Progress], None]) -> Outcome:
    """Runs a local job to its end, or submits any other."""
    if plan.command.obstacle:
        finding = error("refused", f"{plan.job.name}: {plan.command.obstacle}")
        return Outcome(plan.job.name, "refused", findings=[finding])
    try:
        (project.scratch("jobs") / plan.job.id).mkdir()
        with executor_of(project, plan.job) as executor:
            executor._start(plan, on_progress)
        return (
            Outcome(plan.job.name, "submitted", job=plan.job)
            if plan.job.is_live
            else gather(project, plan.job)
        )
    except PerfdocsError as problem:
        return Outcome(plan.job.name, "refused", findings=[problem.finding])
