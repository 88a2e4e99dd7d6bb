"""The evidence pages, as units of a render: which runs each lists, and when it is made again."""

from functools import partial

from perfdocs.model.releases import release_key
from perfdocs.pages.evidence import evidence_context
from perfdocs.pages.maker import PageMaker, stamp
from perfdocs.pages.markdown import relative
from perfdocs.pages.output import Files, Unit
from perfdocs.results.editions import Edition
from perfdocs.results.load import Result
from perfdocs.results.measured import Measured
from perfdocs.results.standing import Row
from perfdocs.util.files import digest

# A year of nights would bury the rest of an evidence page.
_MOST_RUNS = 50


class EvidenceUnits:
    def __init__(self, maker: PageMaker) -> None:
        self._maker, self._results = maker, maker.results
        runs = maker.results.frame[maker.results.frame.kind == "measured"]
        self._by_name = {name: list(own) for name, own in runs.groupby("name").groups.items()}

    def of_head(self, history: list[Row]) -> Unit:
        """For the last row of `history`, which heads its page."""
        row = history[-1]
        runs = [run for run in self._runs(row) if release_key(run.release) <= release_key(row.result.release)]
        inputs = [*map(stamp, [*runs, *(one.result for one in history)]), row.recipe and row.recipe.stored]
        key = self._maker.key(row.name, row.stale, inputs)
        return Unit(f"evidence {row.result.path}", key, partial(self._page, row, runs, history), False)

    def of_archive(self, summary: Unit, edition: Edition, heads: set[Result]) -> Unit:
        """For all rows of an archived summary, but those in `heads`, which have their own."""
        key = digest([summary.key, [self._is_repeatable(row) for row in edition.rows if row.run]])
        return Unit(f"{summary.name} evidence", key, partial(self._archived, edition, heads), False)

    def of_earlier_build(self, row: Row) -> Unit:
        runs = [run for run in row.repeats if isinstance(run, Measured)]
        key = self._maker.key(*map(stamp, row.repeats))
        return Unit(f"evidence {row.result.path}", key, partial(self._page, row, runs, [row]), False)

    def _is_repeatable(self, row: Row) -> bool:
        """Whether today's recipe would repeat the row, which its evidence says."""
        recipe = self._results.book.recipes.get(row.name)
        return bool(recipe and row.run and recipe.fingerprint == row.run.fingerprint)

    def _runs(self, row: Row) -> list[Measured]:
        """Every run of the row's recipe, under any name that it had, newest first."""
        names = {row.name, *(result.name for result in row.repeats)}
        runs = [run for name in names for run in self._by_name.get(name, ())]
        return sorted(runs, key=lambda run: (release_key(run.release), run.stored_at, run.id), reverse=True)

    def _archived(self, edition: Edition, heads: set[Result]) -> Files:
        files: Files = {}
        for row in edition.rows:
            if row.run and row.result not in heads:
                runs = [run for run in self._by_name[row.name] if run.release == edition.release]
                files |= self._page(row, runs[::-1][:_MOST_RUNS], [row])
        return files

    def _page(self, row: Row, runs: list[Measured], history: list[Row]) -> Files:
        recipe = self._results.book.recipes.get(row.name)
        context, files = evidence_context(self._maker.project, row, runs, history, recipe)
        at = self._maker.paths.evidence(row.result)
        if self._maker.own_index:
            context["index_page"] = relative(self._maker.own_index, at)
        return files | self._maker.page(at, "evidence.md.j2", context)
