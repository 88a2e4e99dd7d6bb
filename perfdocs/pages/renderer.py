"""Every file of a project's performance pages, as units that are made only when needed."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

from perfdocs.model.releases import release_key
from perfdocs.pages.changes import changes_of, histories
from perfdocs.pages.editions import Edition, Page, plan_pages
from perfdocs.pages.evidence import evidence_context
from perfdocs.pages.labels import counted
from perfdocs.pages.markdown import relative
from perfdocs.pages.output import GENERATED_MARK, Files, Unit, marked
from perfdocs.pages.paths import IGNORED, Paths
from perfdocs.pages.regions import fill_regions
from perfdocs.pages.sections import grouped
from perfdocs.pages.summary import summary_context
from perfdocs.pages.templating import Templates
from perfdocs.project.project import Project
from perfdocs.recipes.book import Book, load_book
from perfdocs.results.load import Store, load_store
from perfdocs.results.result import Result
from perfdocs.results.standing import Row, Standing
from perfdocs.util import limits
from perfdocs.util.files import digest, read_bytes
from perfdocs.util.findings import Finding, warning

_ALWAYS = ""


def _stamp(result: Result) -> str:
    notes = (result.superseded, result.withdrawn, result.accepted, result.note)
    return f"{result.path} {result.id} {result.checksum} {notes}"


def renderer_for(project: Project, release: str | None = None) -> "Renderer":
    store = load_store(project).require_sound()
    if release:
        store.of_release(release)
    return Renderer(project, load_book(project).require_sound(), store, release)


class Renderer:
    def __init__(self, project: Project, book: Book, store: Store, release: str | None = None) -> None:
        self.project, self._store = project, store
        self.pages = plan_pages(project, store.results, Standing(project, book), release)
        self._paths, self._templates = Paths(project.settings.output), Templates(project)
        self._by_release: dict[str, list[Result]] = {}
        self._by_name: dict[str, list[Result]] = {}
        for result in store.results:
            self._by_release.setdefault(result.release, []).append(result)
            self._by_name.setdefault(result.name, []).append(result)

    @property
    def shows_newest(self) -> bool:
        """Whether these are the pages that a project commits, and not an earlier release's."""
        return all(page.head is None or page.head.is_newest for page in self.pages)

    def findings(self) -> list[Finding]:
        taken = {id(result) for page in self.pages for edition in page.editions for result in edition.results}
        left = [result for result in self._store.results if result.is_passing and id(result) not in taken]
        if not left or not self.shows_newest:
            return []
        message = (
            f"No page takes {counted(len(left), 'result')}, such as {left[0].path}. Widen a page's 'select'."
        )
        return [warning("on-no-page", message, "perfdocs.yml")]

    def units(self) -> Iterator[Unit]:
        yield Unit("support", _ALWAYS, self._support, is_committed=False)
        yield Unit("index", _ALWAYS, self._index)
        yield Unit("changes", _ALWAYS, self._changes)
        heads = {id(row.result) for page in self.pages if page.head for row in page.head.rows}
        for page in self.pages:
            yield Unit(f"page {page.name}", _ALWAYS, partial(self._summary, page, page.head))
            for line in self._histories[page.name]:
                if line[-1].result.record:
                    yield self._head_evidence(line)
            for edition in page.archive:
                whole = self._by_release[edition.release]
                name = f"archive {page.name} {edition.release}"
                key = digest([self._inputs, *(f"{_stamp(one)} {id(one) in heads}" for one in whole)])
                yield Unit(name, key, partial(self._summary, page, edition))
                yield Unit(f"{name} evidence", key, partial(self._archived_evidence, edition, heads), False)

    def regions(self) -> dict[str, bytes]:
        """The hand-written pages that hold marked regions, whole and filled."""
        contents: dict[str, dict[str, str]] = {}
        for page in self.pages:
            if into := page.settings.into:
                context, _ = summary_context(self.project, page, page.head, self._whole(page.head), into)
                text = self._templates.render(page.settings.template or "region.md.j2", **context)
                contents.setdefault(into, {})[page.name] = text
        return {
            file: fill_regions(read_bytes(self.project.root / file, limits.PAGE_BYTES, file), own, file)
            for file, own in contents.items()
        }

    @cached_property
    def _inputs(self) -> str:
        """What every file depends on: perfdocs itself, the templates and the settings."""
        package = Path(__file__).parents[1]
        code = [(path.name, path.stat().st_mtime_ns) for path in sorted(package.glob("*/*.py"))]
        catalogue = [*self.project.catalogue.models.values(), *self.project.catalogue.systems.values()]
        return digest(
            [code, self._templates.fingerprint(), self.project.settings.model_dump(), repr(catalogue)]
        )

    @cached_property
    def _histories(self) -> dict[str, list[list[Row]]]:
        return {page.name: histories(page) for page in self.pages}

    def _whole(self, edition: Edition | None) -> list[Result]:
        return self._by_release[edition.release] if edition else []

    def _page(self, template: str, context: dict[str, object]) -> str:
        return marked(self._templates.render(template, **context))

    def _support(self) -> Files:
        output = self._paths.output
        ignored = "".join(f"/{name}\n" for name in (".gitignore", *IGNORED))
        assets = {f"{output}/{name}": self._templates.file(name) for name in ("perfdocs.css", "perfdocs.js")}
        return {f"{output}/.gitignore": f"# {GENERATED_MARK}\n{ignored}", **assets}

    def _index(self) -> Files:
        at, listed = self._paths.page("index"), []
        for page in self.pages:
            rows = page.head.rows if page.head else []
            kinds = [row.result.kind for row in rows]
            listed.append(
                {
                    "title": page.title,
                    "link": relative(self._paths.page(page.name), at),
                    "release": page.head and page.head.release,
                    "rows": ", ".join(f"{kinds.count(kind)} {kind}" for kind in sorted(set(kinds))) or "none",
                    "sections": ", ".join(grouped(rows, page.settings, self.project.catalogue)),
                }
            )
        return {at: self._page("index.md.j2", {"pages": listed, "changes_page": "changes.md"})}

    def _changes(self) -> Files:
        files: Files = {}
        compared = [page for page in self.pages if len(page.versions) > 1]
        pages = [changes_of(self.project, page, self._histories[page.name], files) for page in compared]
        return files | {self._paths.page("changes"): self._page("changes.md.j2", {"pages": pages})}

    def _summary(self, page: Page, edition: Edition | None) -> Files:
        is_archived = edition is not None and edition is not page.head
        at = (
            self._paths.archive(page.name, edition.release)
            if edition and is_archived
            else self._paths.page(page.name)
        )
        context, files = summary_context(self.project, page, edition, self._whole(edition), at)
        template = (None if page.settings.into else page.settings.template) or "summary.md.j2"
        return files | {at: self._page(template, context)}

    def _runs(self, row: Row) -> list[Result]:
        """Every run of the row's recipe, under any name that it had, newest first."""
        names = {row.name, *(result.name for result in row.repeats)}
        runs = [result for name in names for result in self._by_name.get(name, ()) if result.record]
        return sorted(runs, key=lambda run: (release_key(run.release), run.stored_at, run.id), reverse=True)

    def _head_evidence(self, history: list[Row]) -> Unit:
        row = history[-1]
        runs = [run for run in self._runs(row) if release_key(run.release) <= release_key(row.result.release)]
        inputs = [*map(_stamp, [*runs, *(one.result for one in history)]), row.recipe and row.recipe.stored]
        key = digest([self._inputs, row.name, row.stale, inputs])
        return Unit(f"evidence {row.result.path}", key, partial(self._evidence, row, runs, history), False)

    def _archived_evidence(self, edition: Edition, heads: set[int]) -> Files:
        files: Files = {}
        for row in edition.rows:
            if row.result.record and id(row.result) not in heads:
                runs = [
                    run for run in self._by_name[row.name] if run.release == edition.release and run.record
                ]
                files |= self._evidence(row, runs[::-1], None)
        return files

    def _evidence(self, row: Row, runs: list[Result], history: list[Row] | None) -> Files:
        context, files = evidence_context(self.project, row, runs, history)
        return files | {self._paths.evidence(row.result): self._page("evidence.md.j2", context)}
