"""import: logs into results/."""

from collections.abc import Iterator
from dataclasses import replace

from perfdocs.logs.folders import JobLogs
from perfdocs.measure.measurement import Method
from perfdocs.model.releases import checked_release
from perfdocs.project.project import Project
from perfdocs.recipes.book import load_book
from perfdocs.recipes.recipe import method_of
from perfdocs.results.drafts import ImportOptions
from perfdocs.results.importing import Imported, import_jobs
from perfdocs.results.parsing import unread
from perfdocs.util.findings import Finding, PerfdocsError
from perfdocs.util.secrets import secret_values


def import_options(
    project: Project,
    method: Method,
    *,
    has_window: bool,
    reader: str | None,
    recipe_name: str | None,
    build: str | None,
    accept: str | None,
) -> ImportOptions:
    if accept is not None and not accept.strip():
        raise PerfdocsError("--accept needs a reason, which becomes the row's footnote. Give one.")
    recipe = load_book(project).recipe(recipe_name) if recipe_name is not None else None
    if recipe:
        own = method_of(recipe.stored, recipe.model)
        window = method.window if has_window else own.window
        method = replace(own, window=window, statistic=method.statistic, given=method.given)
    secrets = secret_values(recipe.section("env") if recipe else {})
    stored = recipe.stored if recipe else None
    return ImportOptions(method, project.catalogue, reader, stored, build, accept, known_secrets=secrets)


def import_logs(
    project: Project, release: str, jobs: list[JobLogs], options: ImportOptions
) -> Iterator[list[Imported] | Finding]:
    """For each job in turn, its runs, or why it cannot be read."""
    for outcome in import_jobs(project, checked_release(release), jobs, options):
        yield unread(outcome.job, outcome.problem) if outcome.problem else outcome.runs
