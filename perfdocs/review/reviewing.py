"""diff, compare and audit."""

from collections.abc import Iterator
from pathlib import Path

from perfdocs.model.catalogue import builtin_catalogue
from perfdocs.model.releases import newest_version
from perfdocs.project.locate import find_root
from perfdocs.project.project import Project, open_project
from perfdocs.recipes.book import Book, load_book
from perfdocs.results.load import Store, load_store
from perfdocs.results.published import read_published
from perfdocs.results.standing import Row, Standing
from perfdocs.review.against_recipes import audit_against_recipes
from perfdocs.review.audit import audit_rows
from perfdocs.review.compare import add_loss_curve, compare_releases
from perfdocs.review.diff import RecipeDiff, book_at, diff_books
from perfdocs.review.verdict import Comparison
from perfdocs.util.findings import Finding, PerfdocsError, suggest, warning


def diff_recipes(project: Project, ref: str) -> list[RecipeDiff]:
    old, new = book_at(project, ref), load_book(project).require_sound()
    return diff_books(project, old, new, load_store(project).require_sound().results)


def compare(
    project: Project, old: str, new: str, tolerance: float | None
) -> tuple[list[Comparison], list[Finding]]:
    store, book = load_store(project).require_sound(), load_book(project).require_sound()
    comparisons = compare_releases(
        _rows(project, book, store, old), _rows(project, book, store, new), tolerance
    )
    for comparison in comparisons:
        add_loss_curve(comparison, project.root)
    return comparisons, list(_failed_in(store, new, comparisons))


def _rows(project: Project, book: Book, store: Store, side: str) -> list[Row]:
    release, has_build, build = side.partition("@")
    results = store.of_release(release)
    if has_build:
        builds = {result.build for result in results if result.build}
        if build not in builds:
            raise PerfdocsError(f"Release {release} has no build '{build}'. {suggest(build, builds)}")
        results = [result for result in results if result.build == build]
    rows = Standing(project, book).rows(results, is_newest=False)
    if not rows:
        raise PerfdocsError(f"{side} has no passing result to compare. Run its recipes again.")
    for row in rows:
        row.recipe = book.recipes.get(row.name)
    return rows


def _failed_in(store: Store, side: str, comparisons: list[Comparison]) -> Iterator[Finding]:
    """A benchmark that now crashes would otherwise only look removed."""
    release, _, build = side.partition("@")
    removed = {comparison.row.name for comparison in comparisons if comparison.verdict == "removed"}
    for result in store.of_release(release):
        if result.name in removed and result.is_live and build in ("", result.build):
            yield warning(
                "failed-run", f"{result.name} has no passing run in {side}. {result.failure}", result.path
            )


def audit(page: Path, prompt_tokens: float) -> list[Finding]:
    project = open_project() if find_root(Path.cwd()) else None
    catalogue = project.catalogue if project else builtin_catalogue()
    rows = read_published(page, catalogue)
    flags = audit_rows(rows, catalogue, prompt_tokens)
    if project and project.settings.audit_against_recipes:
        # Today's recipes say nothing about the earlier releases on a page.
        newest = newest_version(row.release for row in rows if row.release)
        current = [row for row in rows if row.release in (None, newest) or newest is None]
        flags += audit_against_recipes(current, load_book(project).require_sound().recipes.values())
    findings = [problem for row in rows for problem in row.problems]
    for flag in flags:
        message = f"{flag.message} Check the row against its run."
        findings.append(
            Finding("warning" if flag.is_minor else "error", flag.code, message, str(page), flag.row.line)
        )
    return sorted(findings, key=lambda finding: finding.line or 0)
