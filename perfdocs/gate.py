"""check: the one gate for CI and release. Missing data fails."""

from collections.abc import Iterator, Sequence

from perfdocs.model.releases import newest_version
from perfdocs.pages.comparisons import run_command
from perfdocs.pages.renderer import Renderer
from perfdocs.pages.writer import generated_pages, outdated_pages
from perfdocs.project.locate import SETTINGS_FILE
from perfdocs.project.project import Project
from perfdocs.recipes.book import Book, load_book
from perfdocs.recipes.lint import lint_book
from perfdocs.results.load import Store, load_store
from perfdocs.results.result import Result
from perfdocs.results.standing import Standing
from perfdocs.results.verify import verify_cited, verify_run
from perfdocs.util.findings import Finding, PerfdocsError, error, suggest, warning
from perfdocs.util.git import Git
from perfdocs.util.parallel import parallel_map


def check(
    project: Project, release: str | None, suites: Sequence[str] = (), *, only_tracked_pages: bool = False
) -> list[Finding]:
    book, store = load_book(project), load_store(project)
    findings = [*lint_book(book, project.catalogue), *store.problems, *_stored_figures(project, store)]
    if book.problems or store.problems:
        # What else would be said could be an echo of these.
        return findings
    is_history = False
    try:
        renderer = Renderer(project, book, store)
        editions = [one for page in renderer.pages for one in page.versions if one.release == release]
        is_history = bool(editions) and not any(edition.is_newest for edition in editions)
        findings += [*renderer.findings(), *_pages(renderer, only_tracked_pages)]
    except PerfdocsError as problem:
        findings.append(problem.finding)
    if release is not None or suites:
        if release is None:
            release = newest_version(result.release for result in store.results if result.record) or "RELEASE"
        try:
            findings += _release(project, book, store, release, suites, is_history)
        except PerfdocsError as problem:
            findings.append(problem.finding)
    return list(dict.fromkeys(findings))


def _stored_figures(project: Project, store: Store) -> Iterator[Finding]:
    for found in parallel_map(verify_run, [(project.root, one.path) for one in store.results if one.record]):
        yield from found
    for result in store.results:
        yield from verify_cited(result) if result.citation else ()
        if result.is_passing and (mfu := result.mfu(project.catalogue) or 0) > 1:
            message = (
                f"{result.name} ({result.id}) has an MFU of {mfu:.0%}, which is impossible. "
                "Store it again with "
                "the right system, precision and GPU count, or withdraw it in notes.yml."
            )
            yield error("impossible-mfu", message, result.path)


def _pages(renderer: Renderer, only_tracked: bool) -> Iterator[Finding]:
    """A project that keeps no rendered page has none to be out of date."""
    project, git = renderer.project, Git(renderer.project.root)
    regions = {page.settings.into for page in renderer.pages if page.settings.into}
    kept = {*generated_pages(project, project.root), *regions}
    outdated = outdated_pages(renderer)
    kept |= {file for file in outdated if (project.root / file).is_file()}
    ignored = git.ignored(sorted({*kept, *outdated}))
    kept = kept & git.tracked(".") if only_tracked else kept - ignored
    for file in outdated:
        is_missing = not (project.root / file).exists() and file not in ignored
        if file in kept or (is_missing and kept - regions):
            state = "missing" if is_missing else "out of date"
            yield error("outdated-page", f"The page is {state}. Run 'perfdocs render' and commit it.", file)


def _release(
    project: Project, book: Book, store: Store, release: str, suites: Sequence[str], is_history: bool
) -> Iterator[Finding]:
    results = [result for result in store.results if result.release == release]
    standing, waivers = Standing(project, book), project.settings.release.waivers
    rows = standing.rows(results, is_newest=not is_history)
    if not rows:
        advice = "Run its recipes." if results else suggest(release, store.releases)
        yield error("no-results", f"Release '{release}' has no passing result. {advice}", "results")
    faults = {}
    for suite in suites or project.settings.release.suites:
        if not (suite in book.suites and book.suites[suite].recipes):
            advice = "Add recipes to it." if suite in book.suites else suggest(suite, book.suites)
            yield error(
                "unknown-suite", f"The required suite '{suite}' is missing or empty. {advice}", SETTINGS_FILE
            )
            continue
        for recipe in (book.recipes[name] for name in book.suites[suite].recipes if name in book.recipes):
            if not standing.evidence(recipe, results):
                message = f"{recipe.name}, of the suite {suite}, has no current, passing result in {release}."
                message += _last_failure(recipe.name, results)
                faults[recipe.name] = ("missing-result", message, recipe.origin.file, recipe.origin.line)
    for row in rows:
        if row.stale:
            place = (
                (row.recipe.origin.file, row.recipe.origin.line) if row.recipe else (row.result.path, None)
            )
            faults[row.name] = ("stale-row", f"{row.name} is stale in {release}, as {row.stale}.", *place)
    for name, (code, message, file, line) in faults.items():
        if name in waivers:
            yield warning("waived", f"{message} Waived: {waivers[name]}", file, line)
        else:
            remedy = (
                f"Run `{run_command([name], release)}`"
                if name in book.recipes
                else "Withdraw its runs in notes.yml"
            )
            yield error(code, f"{message} {remedy}, or waive it in {SETTINGS_FILE}.", file, line)
    for name in sorted(waivers.keys() - book.recipes.keys() - faults.keys()):
        message = f"The waiver for '{name}' names no recipe. {suggest(name, book.recipes)}"
        yield warning(
            "unknown-waiver", message, SETTINGS_FILE, project.document.line_of(("release", "waivers", name))
        )


def _last_failure(name: str, results: list[Result]) -> str:
    failures = [result.failure for result in results if result.name == name and result.failure]
    return f" Its last run: {failures[-1]}" if failures else ""
