"""A project's results, held to today's recipes, and the releases of each page.

The gate, the pages, review and `load_results` all start from here, so they cannot disagree.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property

from perfdocs.measure.checks import run_check
from perfdocs.model.catalogue import Catalogue
from perfdocs.model.releases import is_version, newest_version, release_key
from perfdocs.model.settings import is_free_key
from perfdocs.project.project import Project
from perfdocs.project.settings import PageSettings, Selection
from perfdocs.recipes.book import Book, load_book
from perfdocs.recipes.recipe import Recipe
from perfdocs.recipes.sameness import run_the_same
from perfdocs.results.load import Result, Store, load_store, release_folders, runs_among
from perfdocs.results.measured import SERIES_FILE, STEPS_FILE, Measured
from perfdocs.results.result import by_release, value_getter
from perfdocs.results.shown.builds import lateness, latest_build
from perfdocs.results.shown.lineage import RecipeFinder, arranged, planned
from perfdocs.results.shown.rows import Row, measured_rows, table_rows
from perfdocs.results.steps_file import read_series, read_steps
from perfdocs.util.findings import PerfdocsError, suggest

# The rows that some results give where no recipe binds them.
KnownRows = Mapping[tuple[Result, ...], list[Row]]
DEFAULT_PAGES = {
    "training": PageSettings(title="Training performance", select=Selection(family="training")),
    "rl": PageSettings(title="RL performance", select=Selection(family="rl")),
}


def page_settings(project: Project) -> dict[str, PageSettings]:
    return project.settings.pages or DEFAULT_PAGES


def selected(
    results: Sequence[Result],
    selection: Selection,
    catalogue: Catalogue,
    row_names: Mapping[Result, str] | None = None,
) -> list[Result]:
    """Those that match. With `row_names`, a result goes by the name of its row."""
    credited = selection.credited
    taken = [one for one in results if credited is None or credited == (one.credit is not None)]
    for key, patterns in selection.patterns.items():
        if is_free_key(key):
            # Even * asks for the label or setting to be there.
            taken = [one for one in taken if "" in patterns or one.value(key) is not None]
        values = list(map(row_names.get if key == "name" and row_names else value_getter(key), taken))
        matching = {
            value for value in set(values) if _matches(key, str(value or "").lower(), patterns, catalogue)
        }
        taken = [one for one, value in zip(taken, values, strict=True) if value in matching]
    if selection.exclude and selection.exclude != Selection():
        left_out = set(selected(taken, selection.exclude, catalogue, row_names))
        return [one for one in taken if one not in left_out]
    return taken


def _matches(key: str, value: str, patterns: Sequence[str], catalogue: Catalogue) -> bool:
    # A row that was stored before the catalogue knew its model has its source's spelling.
    canonical = {"model": catalogue.model_name, "system": catalogue.system_name}.get(key, str)
    return any(
        spelling == pattern or fnmatchcase(spelling, pattern)
        for pattern in (canonical(one).lower() for one in patterns)
        for spelling in (value, canonical(value).lower())
    )


@dataclass(eq=False)
class Edition:
    """One release of one page."""

    release: str
    results: list[Result]
    # None for a series, and for a version that is released or archived: today's recipes do not bind them.
    recipes: Mapping[str, Recipe] | None
    known_rows: KnownRows

    @cached_property
    def rows(self) -> list[Row]:
        known = self.known_rows.get(tuple(self.results)) if self.recipes is None else None
        return known or table_rows(self.results, self.recipes)

    @property
    def lost(self) -> list[Measured]:
        return [run for run in runs_among(self.results) if not (run.is_passing or run.superseded)]


@dataclass
class Page:
    name: str
    settings: PageSettings
    head: Edition | None
    # Newest first; names that are no version come last.
    archive: list[Edition]
    # False where a later version has been cut off.
    is_newest: bool = True

    @property
    def title(self) -> str:
        return self.settings.title or self.name

    @property
    def editions(self) -> list[Edition]:
        return [self.head, *self.archive] if self.head else self.archive

    @property
    def versions(self) -> list[Edition]:
        return [edition for edition in self.editions if is_version(edition.release)]

    @property
    def earlier_versions(self) -> list[Edition]:
        return [edition for edition in self.versions if edition is not self.head]


class Results:
    """Its `store` has copies of the runs that it was given, in order and held to today's checks."""

    def __init__(
        self, project: Project, book: Book, store: Store, known_rows: KnownRows | None = None
    ) -> None:
        self.project, self.book, self._pages = project, book, page_settings(project)
        self.recipe_of, placed = RecipeFinder(book.recipes), arranged(store.runs, book)
        results = [placed.get(one, one) if isinstance(one, Measured) else one for one in store.results]
        # Before today's checks have a say.
        self.arranged, self.known_rows = results, known_rows or {}
        held = cache(self._held)
        self.swept = {name for sweep in book.sweeps.values() for name in sweep.recipes}
        self._settled = {*store.released, *filter(project.settings.is_series, store.releases)}
        history = self._only_in_archives(results, held)
        history.update(one for one in results if one.release in store.released)
        # A run of any age is freed of a check that its recipe has lost. Only history is spared a new one.
        spared = {one for one in history if not (isinstance(one, Measured) and one.failed_checks)}
        self.store = replace(store, results=[one if one in spared else held(one) for one in results])
        self._history = spared | set(map(held, history - spared))
        self._releases = by_release(self.store.results)
        self._failing = {run for run in self.store.runs if not run.is_passing}

    @cached_property
    def taken(self) -> dict[str, list[Result]]:
        """By each page."""
        return {name: self._taken_by(page, self.store.results) for name, page in self._pages.items()}

    def _taken_by(self, page: PageSettings, results: list[Result]) -> list[Result]:
        """A sweep that has a page of best layouts is on no other, unless that one selects by name."""
        select, catalogue = page.select, self.project.catalogue
        names = None
        if select.name or (select.exclude and select.exclude.name):
            names = {one: self._name_on_pages(one) for one in results}
        taken = selected(results, select, catalogue, names)
        # These can leave out some builds of a row and not others.
        by_build = {key for key in select.patterns if key.startswith("setting.")}
        if by_build or select.exclude:
            wider = select.model_dump(exclude_defaults=True, exclude={*by_build, "exclude"})
            whole = selected(results, Selection.model_validate(wider), catalogue, names)
            stand_ins = self._stand_ins(taken, whole)
            taken = [one for one in taken if one not in stand_ins]
        if (
            select.name
            or page.layouts == "best"
            or all(one.layouts != "best" for one in self._pages.values())
        ):
            return taken
        runs = [one for one in taken if self._is_swept(one)]
        elsewhere = {
            run
            for other in self._pages.values()
            if other.layouts == "best"
            for run in self._taken_by(other, runs)
        }
        return [one for one in taken if one not in elsewhere]

    def _stand_ins(self, taken: list[Result], whole: list[Result]) -> set[Result]:
        """The earlier builds of each row whose latest build is in `whole` and was not taken."""
        found, every = set[Result](), by_release(whole)
        for release, own in by_release(taken).items():
            if len(own) == len(every[release]):
                continue
            recipes, runs = None if release in self._settled else self.book.recipes, runs_among(own)
            latest = {
                one for row in measured_rows(runs_among(every[release]), recipes) for one in row.repeats
            }
            while outdated := [row for row in measured_rows(runs, recipes) if latest.isdisjoint(row.repeats)]:
                for row in outdated:
                    last = max(runs_among(row.repeats), key=lateness)
                    name = self._name_on_pages(last)
                    earlier = (run for run in runs if lateness(run) < lateness(last) and run not in latest)
                    found.update(row.repeats)
                    found.update(
                        run for run in earlier if self._name_on_pages(run) == name and row.is_about(run)
                    )
                runs = [run for run in runs if run not in found]
        return found

    def _name_on_pages(self, one: Result) -> str:
        finder = RecipeFinder({}) if one.release in self._settled else self.recipe_of
        return finder.name_of(one) if isinstance(one, Measured) else one.name

    def _is_swept(self, one: Result) -> bool:
        return one.standing.is_swept if isinstance(one, Measured) and one.standing else one.name in self.swept

    def is_history(self, result: Result) -> bool:
        return result in self._history

    def _only_in_archives(self, results: list[Result], held: Callable[[Result], Result]) -> set[Result]:
        newest, earlier = set[Result](), set[Result]()
        for settings in self._pages.values():
            releases = by_release(self._taken_by(settings, results))
            has_head = False
            for release in sorted(filter(is_version, sorted(releases)), key=release_key, reverse=True):
                (earlier if has_head else newest).update(own := releases[release])
                has_head = has_head or any(held(result).is_passing for result in own)
        return earlier - newest

    def _held(self, run: Result) -> Result:
        is_bound = run.is_live and run.release not in self._settled
        recipe = self.recipe_of(run) if isinstance(run, Measured) and is_bound else None
        return self._checked(run, recipe) if isinstance(run, Measured) and recipe else run

    def _checked(self, run: Measured, recipe: Recipe) -> Measured:
        """The run as this recipe's checks judge it."""
        if not run.is_run_of(recipe):
            return run
        wanted = recipe.stored["fields"].get("checks") or []
        # Without its steps, it can no longer show that it passes a check that came later.
        unseen = {expression: False for expression in wanted if expression not in run.outcomes}
        if unseen and run.has_steps:
            folder = self.project.root / run.path
            steps = read_steps(folder / STEPS_FILE)
            own_axes = read_series(folder / SERIES_FILE) if SERIES_FILE in run.digests else {}
            for expression in unseen:
                outcome = run_check(expression, steps, own_axes, run.figures, self.project.plugins)
                unseen[expression] = outcome["passed"]
        outcomes = run.outcomes | unseen
        failed = [expression for expression in wanted if not outcomes[expression]]
        if not unseen and failed == run.failed_checks:
            return run
        return run.replaced(outcomes=outcomes, failed_checks=failed)

    def of_release(self, release: str) -> list[Result]:
        return self._releases.get(release, [])

    def rows(self, release: str) -> list[Row]:
        results = self.of_release(release)
        held = table_rows([one for one in results if one not in self._history], self.book.recipes)
        return held + table_rows([one for one in results if one in self._history], None)

    def evidence(self, recipe: Recipe, among: Sequence[Result]) -> list[Measured]:
        """The current, passing runs of a recipe, in the releases whose last build of it did not fail."""
        found = self._passing_runs(recipe, among)
        failed = {run.release for run in self._failed_last(recipe, among, found)}
        return [run for run in found if run.release not in failed]

    def failed_last(self, recipe: Recipe, among: Sequence[Result]) -> list[Measured]:
        """For each release, the recipe's last run if its last build has only failures."""
        return self._failed_last(recipe, among, self._passing_runs(recipe, among))

    def _passing_runs(self, recipe: Recipe, among: Sequence[Result]) -> list[Measured]:
        """Under whatever name they were run. Its own come first."""
        # A recipe from an earlier commit is judged by its own checks, not by today's.
        is_todays = self.book.recipes.get(recipe.name) is recipe
        runs = (run for run in runs_among(among) if not (is_todays and run in self._failing))
        current = [run for run in runs if run.is_run_of(recipe) and run.is_sound]
        is_history = is_todays and self._history.issuperset(among)
        found = [
            run
            for run in current
            if is_history or run.admitted or not self._checked(run, recipe).failed_checks
        ]
        return [run for run in found if recipe.name in (run.name, self.recipe_of.name_of(run))] or found

    def _failed_last(
        self, recipe: Recipe, among: Sequence[Result], passing: list[Measured]
    ) -> list[Measured]:
        if self.book.recipes.get(recipe.name) is not recipe:
            return []
        names = {recipe.name, *map(self.recipe_of.name_of, passing)}
        releases: dict[str, list[Measured]] = {}
        for run in runs_among(filter(self._failing.__contains__, among)):
            is_own = run.is_live and self.recipe_of.name_of(run) in names
            # The failure of an edit that was taken back says nothing of today's recipe.
            if is_own and any(
                run_the_same(recipe.fingerprint, one) for one in (run.fingerprint, planned(run))
            ):
                releases.setdefault(run.release, []).append(run)
        for run in passing:
            releases.get(run.release, []).append(run)
        builds = (latest_build(runs) for runs in releases.values())
        return [max(runs, key=lateness) for runs in builds if not any(run.is_passing for run in runs)]

    def later_than(self, version: str) -> set[str]:
        """The project's own later releases. Those that it only cites or credits may be another project's."""
        if not is_version(version):
            return set()
        own = {run.release for run in self.store.runs if run.credit is None}
        later = {name for name in own if release_key(name) > release_key(version)}
        return later | {name for name in own if later and not is_version(name)}

    def pages(self, as_of: str | None = None) -> list[Page]:
        """With a release, each page that has it is shown as it stood then."""
        pages, hidden = [], self.later_than(as_of) if as_of else set()
        for name, settings in self._pages.items():
            taken = by_release(self.taken[name])
            # A release whose runs all failed has nothing to show, and does not displace the one before.
            passing = [release for release in sorted(taken) if any(one.is_passing for one in taken[release])]
            is_cut = any(is_version(release) and release in hidden for release in passing)
            releases = {release: taken[release] for release in passing if release not in hidden}
            newest = newest_version(releases)
            head = as_of if as_of in releases else newest
            editions = {}
            for release in sorted(releases, key=release_key, reverse=True):
                if head == newest or not is_version(head or "") or release_key(release) <= release_key(head):
                    is_open = (release == newest and not is_cut) or not is_version(release)
                    recipes = self.book.recipes if is_open and release not in self._settled else None
                    editions[release] = Edition(release, releases[release], recipes, self.known_rows)
            if editions or self.project.settings.pages:
                first, is_newest = editions.pop(head or "", None), not head or (head == newest and not is_cut)
                pages.append(Page(name, settings, first, list(editions.values()), is_newest))
        return pages


def release_results(project: Project, release: str) -> Results:
    """Without loading the other releases."""
    if release not in (names := release_folders(project)):
        raise PerfdocsError(
            f"{project.settings.results}/ has no release '{release}'. {suggest(release, names)}"
        )
    return Results(project, load_book(project).require_sound(), load_store(project, release).require_sound())


def sound_results(project: Project) -> Results:
    # The recipes come first, since they tell which values are secrets.
    book, store = load_book(project), load_store(project).require_sound()
    return Results(project, book.require_sound(), store)
