"""Every file of a project's performance pages, each made only when it is needed."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from perfdocs.citing.audit import audit_notes
from perfdocs.model.releases import is_version
from perfdocs.pages.changes import changes_of, changes_page, histories
from perfdocs.pages.comparison import comparison_page
from perfdocs.pages.evidence import evidence_pages
from perfdocs.pages.explorer import explorer_files
from perfdocs.pages.files import Files, LazyFiles, Link
from perfdocs.pages.markdown import relative
from perfdocs.pages.models import EXPLORER, Audited, ModelRows, by_model, model_page, other_names
from perfdocs.pages.overview import overview_context
from perfdocs.pages.paths import ASSETS
from perfdocs.pages.summary import Summary, summary_context, summary_files, summary_of
from perfdocs.pages.tables.baselines import baselines_of
from perfdocs.pages.tables.frames import Mixed, mixed_releases, rows_frame
from perfdocs.pages.tables.grouping import check_page, grouped
from perfdocs.pages.tables.sweeps import failed_runs
from perfdocs.pages.tables.wording import Wording
from perfdocs.pages.templating import PageRenderer
from perfdocs.pages.trends import evidence_points, trends_page
from perfdocs.results.load import Result
from perfdocs.results.measured import Measured
from perfdocs.results.shown.editions import Edition, Page, Results
from perfdocs.results.shown.rows import Row
from perfdocs.review.history import Trend, history_of
from perfdocs.util import limits
from perfdocs.util.files import read_text

_SCRIPTS = ("perfdocs.js", "explorer.js", "versions.js")


class AllPages:
    def __init__(self, renderer: PageRenderer, results: Results, release: str | None) -> None:
        self._renderer, self._results, self.pages = renderer, results, results.pages(release)
        is_cut = bool(release and results.later_than(release))
        # Whether these are the pages that a project commits, and not an earlier release's.
        self.shows_newest = not is_cut and all(page.is_newest for page in self.pages)
        for page in self.pages:
            check_page(results.project, page.name, page.settings)

    def lazy_files(self) -> Iterator[LazyFiles]:
        yield LazyFiles(
            _assets, (other_names(self._models, self.pages, self._renderer.catalogue),), is_committed=False
        )
        if not self._renderer.own_index:
            heads = [self._summary(page, page.head) for page in self.pages]
            yield LazyFiles(_index, (heads, list(self._trends), self._models, self._audited))
        lines = {page.name: histories(page) for page in self.pages}
        compared = [
            changes_of(page, lines[page.name], self._audited) for page in self.pages if page.versions[1:]
        ]
        yield LazyFiles(changes_page, (compared,))
        for page in self.pages:
            for edition in (page.head, *page.archive):
                yield LazyFiles(summary_files, (self._summary(page, edition),))
            if page.head and not is_version(page.head.release):
                # On its own site, a series keeps the address that other pages link to.
                yield LazyFiles(
                    summary_files, (replace(self._summary(page, page.head), is_head=False, archive={}),)
                )
        for release, history in self._trends.items():
            # It follows today's recipes through renames, which must change no committed page.
            yield LazyFiles(trends_page, (release, *history), is_committed=False)
        every_line = [line for own in lines.values() for line in own]
        yield from evidence_pages(self._results, self.pages, every_line, self._other_rows(), self._mixed)
        for pair in self._comparisons.values():
            yield LazyFiles(comparison_page, (*pair, self._mixed), is_committed=False)
        audited = self._audited
        models = [
            (model, {one.result: audited[one.result] for one in model.rows if one.result in audited})
            for model in self._models
        ]
        yield from (LazyFiles(model_page, (*one, self._mixed), is_committed=False) for one in models)
        yield LazyFiles(explorer_files, (models,), is_committed=False)

    def rebuilt_pages(self) -> list[str]:
        """The Markdown pages that no project commits, without making any."""
        paths = self._renderer.paths
        rows = [row for page in self.pages for edition in page.editions for row in edition.rows]
        evidence = (paths.evidence(row.result) for row in (*rows, *self._other_rows()) if row.run)
        trends = map(paths.trends, self._trends)
        models = [paths.model(f"{EXPLORER}.md"), *(model.file for model in self._models)]
        return [*evidence, *self._comparisons, *trends, *models]

    def region(self, page: Page, edition: Edition | None, file: str, own_words: str) -> str:
        """`own_words` are those of the file outside its regions, which need no repeating."""
        # Our remarks on a team's figures are for them to read before the public does.
        audited = self._audited if page.settings.audit_notes else {}
        summary = summary_of(self._results, page, edition, audited, self._trends, self._mixed)
        context, _ = summary_context(self._renderer, summary, file, is_region=True)
        for section in context["sections"]:
            section.remarks = {text: one for text, one in section.remarks.items() if text not in own_words}
        template = page.settings.template if page.settings.into else None
        context |= overview_context(self._renderer, self._models, self._trends, audited, file)
        return self._renderer.render(template or "region.md.j2", **context)

    def overview(self, file: str) -> str:
        """For a hand-written page that gets it while the site is built."""
        context = overview_context(self._renderer, self._models, self._trends, self._audited, file)
        return self._renderer.render("overview.md.j2", **context)

    def remarks_kept_off(self, page: Page) -> Iterator[tuple[Row, str]]:
        """What the audit says of the rows in this page's regions."""
        settings = page.settings
        editions = [
            *page.versions[: bool(settings.into)],
            *(page.versions[1:] if settings.archive_into else ()),
        ]
        for row in (row for edition in editions if not settings.audit_notes for row in edition.rows):
            yield from ((row, remark) for remark in self._audited.get(row.result, ()))

    def _summary(self, page: Page, edition: Edition | None) -> Summary:
        return summary_of(self._results, page, edition, self._audited, self._trends, self._mixed)

    @cached_property
    def _mixed(self) -> Mixed:
        return mixed_releases(self._results.store.results)

    @cached_property
    def _models(self) -> list[ModelRows]:
        return by_model(self.pages, self._renderer.catalogue, self._renderer.paths)

    @cached_property
    def _comparisons(self) -> dict[str, tuple[Row, Row]]:
        """By the page that compares them, each measured baseline and a measured row that is held to it."""
        found, renderer = {}, self._renderer
        for page in (page for page in self.pages if page.settings.baseline):
            wording = Wording(page.settings, renderer.catalogue)
            for edition in page.editions:
                for row, one in baselines_of(edition.rows, wording, edition.lost).comparisons.items():
                    if one.old and one.old.run and row.run:
                        found[renderer.paths.comparison(one.old.run, row.run)] = one.old, row
        return found

    @cached_property
    def _audited(self) -> Audited:
        results = self._results
        each = (
            audit_notes(results.of_release(name), results.project.catalogue)
            for name in results.store.releases
        )
        return {row: notes for found in each for row, notes in found.items()}

    @cached_property
    def _trends(self) -> dict[str, tuple[list[Trend], list[str]]]:
        """Of each release in which a row has several builds. In a version, days are no builds."""
        taken: dict[str, set[Result]] = {}
        for edition in (edition for page in self.pages for edition in page.editions):
            taken.setdefault(edition.release, set()).update(edition.results)
        found = {}
        for release, own in taken.items():
            runs = [
                one for one in self._results.of_release(release) if isinstance(one, Measured) and one in own
            ]
            if len({one.build if is_version(release) else one.point for one in runs}) > 1:
                found[release] = history_of(self._results, runs)
        return {key: one for key, one in found.items() if any(len(trend.measured) > 1 for trend in one[0])}

    def _other_rows(self) -> list[Row]:
        """A trends page links to their evidence, or a page of all layouts does."""
        editions = (one for page in self.pages if page.settings.layouts == "best" for one in page.editions)
        failed = [Row(run.name, [run]) for edition in editions for run in failed_runs(edition)]
        trends = (trend for own, _ in self._trends.values() for trend in own)
        return failed + [point.row for trend in trends for point in evidence_points(trend) if point.row]


def _assets(renderer: PageRenderer, names: dict[str, str]) -> Files:
    # One script, since a mkdocs.yml names it.
    script = "\n".join(read_text(renderer.file(name), limits.PAGE_BYTES) for name in _SCRIPTS)
    script = f"{script}\nwindow.perfdocsNames = new Map({json.dumps(sorted(names.items()))});\n"
    return dict(zip(renderer.paths.assets, (renderer.file(ASSETS[0]), script), strict=True))


def _index(
    renderer: PageRenderer, heads: list[Summary], trends: list[str], models: list[ModelRows], audited: Audited
) -> Files:
    paths, listed = renderer.paths, []
    at = paths.page("index")
    for page in heads:
        frame = rows_frame(page.rows, renderer.catalogue, {}, lambda _: "")
        counts = frame.kind.value_counts().sort_index().items()
        listed.append(
            {
                "title": page.title,
                "link": relative(paths.page(page.name), at),
                "release": page.release or None,
                "rows": ", ".join(f"{count} {kind}" for kind, count in counts) or "none",
                "sections": "; ".join(
                    one.title for one in grouped(frame, Wording(page.settings, renderer.catalogue))
                ),
            }
        )
    series = [
        Link(f"{page.title}: {release}", relative(paths.archive(page.name, release), at))
        for page in heads
        for release in page.archive
        if not is_version(release)
    ]
    overview = overview_context(renderer, models, trends, audited, at)
    context = {"pages": listed, "series": series, "changes_page": "changes.md"}
    return renderer.page(at, "index.md.j2", context | overview)
