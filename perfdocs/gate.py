"""check: the one gate for CI and release. Missing data fails."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from perfdocs.citing.cite import cited_twice
from perfdocs.importing.rereading import disagreements
from perfdocs.importing.verify import copied_runs, verify_runs
from perfdocs.importing.writing import ignored_results
from perfdocs.jobs.executor import Executor
from perfdocs.logs.reader import Reader
from perfdocs.model.releases import is_version, newest_version
from perfdocs.output.outdated import PageReview
from perfdocs.output.render import Render
from perfdocs.project.locate import SETTINGS_FILE
from perfdocs.project.project import Project
from perfdocs.recipes.book import Book, load_book
from perfdocs.recipes.lint import lint_book, upstream_mistakes
from perfdocs.recipes.source import RecipeSource
from perfdocs.recipes.trainer import Trainer
from perfdocs.results.cited import Cited
from perfdocs.results.load import Store, load_store, runs_among
from perfdocs.results.released import release_advice
from perfdocs.results.shown.editions import Results
from perfdocs.review.diff import run_command
from perfdocs.util.findings import Finding, error, noting, suggest, warning
from perfdocs.util.parallel import meanwhile

PROTOCOLS = (Reader, Trainer, Executor, RecipeSource)


def check(
    project: Project, release: str | None, suites: Sequence[str] = (), *, only_tracked_pages: bool = False
) -> list[Finding]:
    with meanwhile(partial(verify_runs, project)) as verified:
        book, store = load_book(project), load_store(project)
        findings = [*_lint_of_what_is_used(project, book, store, suites), *store.problems]
        later = []
        # What else would be said could be an echo of these problems.
        if not (book.problems or store.problems):
            later = _pages_and_release(project, book, store, release, suites, only_tracked_pages)
        faults = verified()
    findings += (one for run in store.runs for one in faults.get(run.path, ()))
    # How a log reads today no longer matters once its run is superseded or withdrawn.
    findings += disagreements(
        project, (run for run in store.runs if run.is_live and run.path not in faults), release
    )
    return list(dict.fromkeys([*findings, *_stored_figures(store), *ignored_results(project), *later]))


def _pages_and_release(
    project: Project, book: Book, store: Store, release: str | None, suites: Sequence[str], only_tracked: bool
) -> list[Finding]:
    findings: list[Finding] = []
    with noting(findings):
        results = Results(project, book, store)
        with noting(findings):
            render = Render(results)
            findings += [*render.findings(), *PageReview(render).findings(only_tracked=only_tracked)]
        if release is not None or suites:
            newest = newest_version(run.release for run in store.runs) or "RELEASE"
            findings += _release(results, newest if release is None else release, suites)
    return findings


def lint(project: Project, book: Book) -> list[Finding]:
    """The faults of the recipes, and of the plug-ins."""
    return list(dict.fromkeys([*project.plugins.faults(PROTOCOLS), *lint_book(book, project)]))


def _lint_of_what_is_used(project: Project, book: Book, store: Store, suites: Sequence[str]) -> list[Finding]:
    """A mistake in a source's recipe is only a warning, until a page or a release depends on that recipe."""
    required = (
        book.suites[name].recipes
        for name in (*suites, *project.settings.release.suites)
        if name in book.suites
    )
    used = {run.name for run in store.runs if run.is_live}.union(
        *required
    ) - project.settings.release.waivers.keys()
    spared = {
        one
        for name, own in upstream_mistakes(book, book.entries, project).items()
        if name not in used
        for one in own
    }
    return [replace(one, severity="warning") if one in spared else one for one in lint(project, book)]


def _stored_figures(store: Store) -> Iterator[Finding]:
    yield from copied_runs(store.runs)
    yield from cited_twice(store.results)
    for result in store.results:
        if isinstance(result, Cited) and result.edit:
            yield error("edited", f"{result.edit} Run 'perfdocs cite' again, or use notes.yml.", result.path)
        if result.is_live and result.is_impossible:
            mfu = result.figures.get("mfu")
            speed = f"an MFU of {mfu:.0%}" if mfu else "more TFLOP/s than its GPU's peak"
            message = (
                f"{result.name} ({result.id}) has {speed}, which is impossible. Store it "
                "again with the right system, precision and GPU count, or withdraw it in notes.yml."
            )
            yield error("impossible-mfu", message, result.path)


def _release(results: Results, release: str, suites: Sequence[str]) -> Iterator[Finding]:
    project, book, own, rows = (
        results.project,
        results.book,
        results.of_release(release),
        results.rows(release),
    )
    waivers = project.settings.release.waivers
    if not rows:
        advice = "Run its recipes." if len(own) else suggest(release, results.store.releases)
        message = f"Release '{release}' has no passing result. {advice}"
        yield error("no-results", message, project.settings.results)
    faults, is_released = {}, release in results.store.released
    # A released version has passed the suites as they were then.
    for suite in suites or (() if is_released else project.settings.release.suites):
        if not (suite in book.suites and book.suites[suite].recipes):
            advice = "Add recipes to it." if suite in book.suites else suggest(suite, book.suites)
            yield error(
                "unknown-suite", f"The required suite '{suite}' is missing or empty. {advice}", SETTINGS_FILE
            )
            continue
        for recipe in (book.recipes[name] for name in book.suites[suite].recipes if name in book.recipes):
            is_shown = is_released and any(row.name == recipe.name for row in rows)
            if not (is_shown or results.evidence(recipe, own)):
                message = f"{recipe.name}, of the suite {suite}, has no current, passing result in {release}."
                flawed = [run for run in runs_among(own) if run.name == recipe.name and not run.is_passing]
                for run in results.failed_last(recipe, own) or flawed[-1:]:
                    where = f", {run.id} of the build {run.build}" if run.build else ""
                    message += f" Its last run{where}: {run.failure}"
                faults[recipe.name] = ("missing-result", message, recipe.origin.file, recipe.origin.line)
    for row in rows:
        if row.stale and not is_released:
            place = (
                (row.recipe.origin.file, row.recipe.origin.line) if row.recipe else (row.result.path, None)
            )
            faults[row.name] = ("stale-row", f"{row.name} is stale in {release}, as {row.stale}.", *place)
    for name, (code, message, file, line) in faults.items():
        if name in waivers:
            yield warning("waived", f"{message} Waived: {waivers[name]}", file, line)
        else:
            remedy = (
                f"Run `{run_command([name], release, bool(book.recipes[name].config.launch))}`"
                if name in book.recipes
                else "Withdraw its runs in notes.yml"
            )
            message = f"{message} {remedy}, or waive it in {SETTINGS_FILE}."
            if code == "stale-row" and is_version(release):
                message += f" {release_advice(release)}"
            yield error(code, message, file, line)
    for name in sorted(waivers.keys() - book.recipes.keys() - faults.keys()):
        message = f"The waiver for '{name}' names no recipe. {suggest(name, book.recipes)}"
        yield warning(
            "unknown-waiver", message, SETTINGS_FILE, project.document.line_of(("release", "waivers", name))
        )
