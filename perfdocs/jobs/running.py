"""run: which jobs are needed, and starting them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from perfdocs.jobs.executors import local, slurm
from perfdocs.jobs.executors.sbatch import submission_for
from perfdocs.jobs.job import Job
from perfdocs.jobs.outcomes import Outcome, gather, known_jobs
from perfdocs.jobs.plan import Plan, Target, plan_job
from perfdocs.jobs.progress import Progress
from perfdocs.project.project import Project
from perfdocs.recipes.book import Book, load_book
from perfdocs.recipes.lint import lint_selected
from perfdocs.recipes.recipe import Recipe, fingerprint
from perfdocs.results.load import load_store
from perfdocs.results.standing import Standing
from perfdocs.review.reviewing import diff_recipes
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
    names: Sequence[str],
    target: Target,
    *,
    changed_since: str | None,
    repeat: int,
    force: bool,
    dry_run: bool,
) -> Agenda:
    book = load_book(project)
    if changed_since is not None:
        names = _changed(project, book, names, changed_since)
    elif not names:
        raise PerfdocsError(
            "Name a recipe or a suite, or give --changed-since REF. 'perfdocs recipes' lists them."
        )
    agenda = Agenda(lint_selected(book, names, project.catalogue))
    if has_errors(agenda.findings):
        return agenda
    recipes = [book.recipe(name) for name in book.expand(names)]
    jobs = [] if force else _open_jobs(project, target, recipes, agenda, dry_run)
    results = [one for one in load_store(project, target.release).results if one.build == target.build]
    standing = Standing(project, book)
    for recipe in recipes:
        done = [] if force else standing.evidence(recipe, results)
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


def _changed(project: Project, book: Book, names: Sequence[str], ref: str) -> list[str]:
    changed = [
        diff.name for diff in diff_recipes(project, ref) if diff.kind != "removed" and diff.affects_run
    ]
    return [name for name in book.expand(names) if name in changed] if names else changed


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
    if not target.is_local:
        # A script that cannot be written is refused now, before anything is submitted.
        submission_for(plan)
    return plan


def start(project: Project, plan: Plan, on_progress: Callable[[Progress], None]) -> Outcome:
    """Runs a local job to its end, or submits a Slurm job."""
    if plan.command.obstacle:
        finding = error("refused", f"{plan.record.name}: {plan.command.obstacle}")
        return Outcome(plan.record.name, "refused", findings=[finding])
    try:
        if plan.place.is_local:
            return gather(project, local.run_locally(project, plan, on_progress))
        return Outcome(plan.record.name, "submitted", job=slurm.submit(project, plan))
    except PerfdocsError as problem:
        return Outcome(plan.record.name, "refused", findings=[problem.finding])
