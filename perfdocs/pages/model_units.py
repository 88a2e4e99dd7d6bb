"""The model pages and the explorer, as units of a render."""

from collections.abc import Iterator
from functools import cache, cached_property, partial

from perfdocs.pages.by_model import ALL_ROWS, EXPLORER, ModelRows, by_model
from perfdocs.pages.maker import PageMaker, stamp
from perfdocs.pages.markdown import relative
from perfdocs.pages.models import all_rows, model_context, overview
from perfdocs.pages.output import Files, Unit
from perfdocs.results.editions import Page
from perfdocs.results.load import Result
from perfdocs.review.audit import audit_notes
from perfdocs.util.files import digest


class ModelUnits:
    def __init__(self, maker: PageMaker, pages: list[Page]) -> None:
        self._maker, self._pages = maker, pages
        self._results, self._paths, self._catalogue = maker.results, maker.paths, maker.project.catalogue
        self._explorer_page = self._paths.model(f"{EXPLORER}.md")
        self._audit_of = cache(lambda name: audit_notes(self._results.of_release(name), self._catalogue))

    def page_paths(self) -> list[str]:
        return [self._explorer_page, *(model.file for model in self._models)]

    def overview(self, at: str) -> dict[str, object]:
        """What the page `at` needs to lead to them."""
        return {
            "models": overview(self._models, self._catalogue, self._paths, at),
            "explorer_page": relative(self._explorer_page, at),
        }

    def units(self) -> Iterator[Unit]:
        # A cited row's audit depends on the other rows of its release.
        frame = self._results.frame
        cited = digest([*map(stamp, frame.index[frame.kind == "cited"])])
        keys = []
        for model in self._models:
            shown = [
                (
                    one.page.name,
                    one.page_path(self._paths),
                    one.row.stale,
                    len(one.row.later_failures),
                    one.is_newest,
                )
                for one in model.rows
            ]
            stamps = [stamp(run) for one in model.rows for run in one.row.repeats]
            notes = [one.row.recipe.get("notes") for one in model.rows if one.row.recipe]
            keys.append(self._maker.key(model.file, shown, stamps, notes, cited))
            yield Unit(f"model {model.file}", keys[-1], partial(self._model_page, model), False)
        yield Unit("explorer", self._maker.key(keys), self._explorer, False)

    @cached_property
    def _models(self) -> list[ModelRows]:
        return by_model(self._pages, self._catalogue, self._paths)

    def _audited(self, models: list[ModelRows]) -> dict[Result, list[str]]:
        releases = {one.edition.release for model in models for one in model.rows if not one.row.run}
        return {row: notes for release in releases for row, notes in self._audit_of(release).items()}

    def _model_page(self, model: ModelRows) -> Files:
        context, files = model_context(self._results, model, self._audited([model]))
        return files | self._maker.page(model.file, "model.md.j2", context)

    def _explorer(self) -> Files:
        at = self._explorer_page
        rows = all_rows(self._models, self._catalogue, self._paths, self._audited(self._models))
        page = self._maker.page(at, "explorer.md.j2", self.overview(at) | {"rows_file": ALL_ROWS})
        return {self._paths.model(ALL_ROWS): rows} | page
