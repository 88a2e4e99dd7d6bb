"""What changed on a page since its previous release, and each benchmark's line across releases."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from perfdocs.pages.charts.data import model_history_charts
from perfdocs.pages.files import Files, chart_links, download_links
from perfdocs.pages.markdown import relative
from perfdocs.pages.tables.comparisons import comparison_rows, comparison_table, noise_note
from perfdocs.pages.tables.frames import source_url
from perfdocs.pages.templating import PageRenderer
from perfdocs.results.load import Result
from perfdocs.results.shown.editions import Page
from perfdocs.results.shown.rows import Row
from perfdocs.review.compare import compare_releases
from perfdocs.review.pairing import pair_rows
from perfdocs.review.verdict import COMPARISON_COLUMNS, Comparison, comparison_record
from perfdocs.review.whole import add_learning

_IN_WORDS = (
    "benchmark",
    "generation.off_policy_steps",
    "what_else_differs",
    "old_source_url",
    "new_source_url",
)
_VERDICT_ORDER = ("slower", "faster", "inconclusive", "same", "added", "removed")


def histories(page: Page) -> list[list[Row]]:
    """For each row of the page's newest version, its rows in earlier ones, oldest first."""
    lines = [[row] for edition in page.versions[:1] for row in edition.rows]
    for edition in page.versions[1:]:
        by_oldest = {id(line[0]): line for line in lines}
        for earlier, later in pair_rows(edition.rows, [line[0] for line in lines]):
            if earlier and later:
                by_oldest[id(later)].insert(0, earlier)
    return lines


@dataclass
class Changes:
    """From a page's previous version to its newest."""

    name: str
    title: str
    # Oldest first.
    versions: list[str]
    old: list[Row]
    new: list[Row]
    lines: list[list[Row]]
    audited: Mapping[Result, list[str]]
    # False on the site of a series.
    is_head: bool


def changes_of(page: Page, lines: list[list[Row]], audited: Mapping[Result, list[str]]) -> Changes:
    (new, old, *_), versions = page.versions, [one.release for one in reversed(page.versions)]
    return Changes(page.name, page.title, versions, old.rows, new.rows, lines, audited, new is page.head)


def changes_page(renderer: PageRenderer, pages: list[Changes]) -> Files:
    at, files = renderer.paths.page("changes"), Files()
    sections = [_section(renderer, page, at, files) for page in pages]
    return files | renderer.page(at, "changes.md.j2", {"pages": sections})


def _download(comparison: Comparison, cells: list[str]) -> dict[str, Any]:
    policy = comparison.row.result.facts.get(_IN_WORDS[1])
    urls = (source_url(row.result) if row else None for row in (comparison.old, comparison.new))
    return comparison_record(comparison) | dict(
        zip(_IN_WORDS, (cells[0], policy, cells[-1], *urls), strict=True)
    )


def _learning(renderer: PageRenderer, comparison: Comparison) -> dict[str, Any]:
    """What the runs' steps add to it."""
    add_learning(whole := replace(comparison), renderer.project)
    return {key: value for key, value in vars(whole).items() if value is not getattr(comparison, key)}


def _section(renderer: PageRenderer, page: Changes, at: str, files: Files) -> dict[str, Any]:
    paths, catalogue, (*_, old, new) = renderer.paths, renderer.catalogue, page.versions
    comparisons = compare_releases(page.old, page.new, page.audited)
    learned = renderer.parts(f"learning-{page.name}", _learning, [(one,) for one in comparisons])
    comparisons = [replace(one, **own) for one, own in zip(comparisons, learned, strict=True)]
    comparisons.sort(key=lambda one: _VERDICT_ORDER.index(one.verdict))
    counts = Counter(comparison.verdict for comparison in comparisons)
    charts = model_history_charts(page.lines, page.versions, catalogue)
    records = list(map(_download, comparisons, comparison_rows(comparisons, catalogue)))
    stem = paths.download("changes", new, page.name)
    csv, json = download_links(lambda: (records, (*COMPARISON_COLUMNS, *_IN_WORDS)), stem, at, files)
    return {
        "csv": csv,
        "json": json,
        "title": page.title,
        "old": old,
        "new": new,
        "old_page": relative(paths.archive(page.name, old), at),
        "new_page": relative(paths.summary(page.name, new, is_head=page.is_head), at),
        "counts": ", ".join(f"{count} {verdict}" for verdict, count in counts.items()),
        "table": comparison_table(comparisons, old, new, catalogue),
        "noise": noise_note(comparisons),
        "charts": chart_links(charts, ("releases", page.name), paths, at, files),
    }
