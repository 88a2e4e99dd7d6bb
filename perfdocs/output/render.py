"""One render of a project: the pages of its public results, and its hand-written pages filled."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from perfdocs.citing.tables import plain_text
from perfdocs.model.settings import is_free_key
from perfdocs.output.keys import InputKeys
from perfdocs.output.ownership import own_index
from perfdocs.output.regions import fill_regions, has_markers, markers_for, outside_regions, unfit_markers
from perfdocs.output.shelf import Shelf
from perfdocs.pages.all_pages import AllPages
from perfdocs.pages.files import Files, LazyFiles
from perfdocs.pages.tables.baselines import baselines_of
from perfdocs.pages.tables.wording import Wording
from perfdocs.pages.templating import PageRenderer
from perfdocs.project.locate import SETTINGS_FILE, is_in_sphinx
from perfdocs.project.project import Project
from perfdocs.results.shown.editions import Page, Results, sound_results
from perfdocs.results.shown.public import advice_on_key, on_no_page, public_results, refuse_trial, trials
from perfdocs.util import limits
from perfdocs.util.files import page_bytes, read_bytes
from perfdocs.util.findings import Finding, warning
from perfdocs.util.parallel import forked_map

Finished = TypeVar("Finished")
_WORTH_FORKING = 200


def render_of(
    project: Project, release: str | None = None, *, with_trials: bool = False, shelf: Shelf | None = None
) -> "Render":
    results = shelf.results() if shelf else sound_results(project)
    if release:
        results.store.require_release(release)
    if not with_trials:
        refuse_trial(project, results.store, release)
    return Render(results, release, with_trials=with_trials, shelf=shelf)


class Render:
    def __init__(
        self,
        stored: Results,
        release: str | None = None,
        *,
        with_trials: bool = False,
        shelf: Shelf | None = None,
    ) -> None:
        self.project, self._stored, self._shelf = stored.project, stored, shelf
        self.renderer = PageRenderer(self.project, own_index(self.project))
        self.all = AllPages(self.renderer, public_results(stored, with_trials=with_trials), release)
        self.trials, self.has_results = trials(self.project, stored.store), bool(stored.store.results)

    def input_keys(self) -> InputKeys:
        return InputKeys(
            self.project.root, self.renderer.fingerprint(), self._shelf.digests() if self._shelf else {}
        )

    def shelve(self, key_of: InputKeys) -> None:
        if self._shelf:
            self._shelf.save(self._stored, (one for page in self.all.pages for one in page.editions), key_of)

    def made(self, wanted: Iterable[LazyFiles], finish: Callable[[Files], Finished]) -> Iterator[Finished]:
        each = forked_map if len(self._stored.store.results) >= _WORTH_FORKING else map
        return each(lambda one: finish(one.make(self.renderer, *one.inputs)), list(wanted))

    def findings(self) -> Iterator[Finding]:
        yield from on_no_page(self._stored) if self.all.shows_newest else ()
        yield from dict.fromkeys(one for page in self.all.pages for one in self._region_findings(page))
        for row, remark in (one for page in self.all.pages for one in self.all.remarks_kept_off(page)):
            message = f"{row.name} ({row.result.release}): {remark} Your page does not show this remark."
            yield warning("audit-remark", message, row.result.path)
        yield from (one for page in self.all.pages for one in self._missing_baseline(page))
        yield from (one for page in self.all.pages for one in self._unknown_keys(page))
        runs = self._stored.store.runs
        for name, metric in self.project.catalogue.added_metrics.items():
            if runs and all(run.figures.get(name) is None for run in runs):
                message = f"No run has '{metric.tag}' in its window. Give 'tag' as the log prints it."
                line = self.project.document.line_of(("metrics", name))
                yield warning("empty-metric", message, SETTINGS_FILE, line)

    def _unknown_keys(self, page: Page) -> Iterator[Finding]:
        results = [one for edition in page.editions for one in edition.results]
        for key in dict.fromkeys(filter(is_free_key, page.settings.fields if results else ())):
            if all(one.value(key) is None for one in results):
                message = f"No result of the page '{page.name}' has '{key}'. {advice_on_key(key, results)}"
                line = self.project.document.line_of(("pages", page.name))
                yield warning("no-such-key", message, SETTINGS_FILE, line)

    def _missing_baseline(self, page: Page) -> Iterator[Finding]:
        """In the release that the page shows first."""
        wanted, wording = page.settings.baseline, Wording(page.settings, self.project.catalogue)
        if not (wanted and page.editions):
            return
        first = page.editions[0]
        # One row at a time, so that nothing is compared.
        if not any(baselines_of([row], wording).own for row in first.rows):
            values = {key: {str(row.result.value(key) or "none") for row in first.rows} for key in wanted}
            have = "; ".join(f"{key}: {', '.join(sorted(own)[:8])}" for key, own in values.items())
            cause = f"No row of {first.release} matches this 'baseline', so the page shows no speed-up."
            line = self.project.document.line_of(("pages", page.name, "baseline"))
            yield warning("no-baseline", f"{cause} Correct it. The rows have {have}.", SETTINGS_FILE, line)

    def regions(self) -> dict[str, bytes]:
        """The hand-written pages that hold marked regions, whole and filled."""
        contents: dict[str, dict[str, str]] = {}
        generated = list(map(self.renderer.paths.page, ["changes", *(one.name for one in self.all.pages)]))
        for page in self.all.pages:
            for region, file in page.settings.regions(page.name):
                if file in generated:
                    key = "into" if region == page.name else "archive_into"
                    cause = f"'{key}' names {file}, which perfdocs writes whole."
                    raise self.project.settings_error(
                        f"{cause} Rename that file or the page.", "pages", page.name, key
                    )
                if not self._awaits_markers(page, file):
                    editions = [page.head] if region == page.name else page.earlier_versions
                    words = plain_text(outside_regions(page_bytes(self.project.root / file)))
                    texts = (self.all.region(page, edition, file, words).strip() for edition in editions)
                    contents.setdefault(file, {})[region] = "\n\n".join(texts)
        return {
            file: fill_regions(read_bytes(self.project.root / file, limits.PAGE_BYTES, file), own, file)
            for file, own in contents.items()
        }

    def _awaits_markers(self, page: Page, file: str) -> bool:
        return not page.settings.require_region and not has_markers(page_bytes(self.project.root / file))

    def _region_findings(self, page: Page) -> Iterator[Finding]:
        for region, file in page.settings.regions(page.name):
            if self._awaits_markers(page, file):
                advice = (
                    f"Put {markers_for(region, file)} around its tables, and 'perfdocs render' fills them."
                )
                yield warning("region-unmarked", f"This page is not kept true yet. {advice}", file)
            else:
                is_sphinx = is_in_sphinx(self.project.root, path := self.project.root / file)
                yield from unfit_markers(page_bytes(path), file, is_sphinx=is_sphinx)
