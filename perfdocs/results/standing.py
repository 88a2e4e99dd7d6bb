"""Which result stands for a recipe: the latest build, the median repeat, current or stale."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from perfdocs.measure.checks import run_check
from perfdocs.model.releases import natural_key
from perfdocs.project.project import Project
from perfdocs.recipes.book import Book
from perfdocs.recipes.recipe import Recipe, affects_run, changes, fingerprint, shown
from perfdocs.results.measured import STEPS_FILE
from perfdocs.results.result import Result
from perfdocs.results.steps_file import read_steps

_MOST_CHANGES = 6


@dataclass
class Row:
    """One line of a table: the median run among the repeats of one build, or a cited row."""

    name: str
    repeats: list[Result]
    recipe: Recipe | None = None
    # None where the row is current, has no recipe, or is history.
    stale: str | None = None
    later_failures: list[Result] = field(default_factory=list)

    @cached_property
    def result(self) -> Result:
        # Of an even number, the slower of the middle two: a real run, never an average.
        return sorted(self.repeats, key=slowness)[len(self.repeats) // 2]


def slowness(result: Result) -> tuple[float, str]:
    rate = result.figures.get("tokens_per_s_per_gpu")
    return (1 / rate if rate else result.figures.get("step_time_s") or float("inf")), result.id


def latest_build(results: list[Result]) -> list[Result]:
    """Builds named alike, as rc1 and rc2 are, go by their numbers; others by when they first appeared."""
    builds = list(dict.fromkeys(result.build for result in sorted(results, key=lambda one: one.stored_at)))
    if (
        len(builds) > 1
        and all(builds)
        and len({re.sub(r"\d{1,4}", "#", build or "") for build in builds}) == 1
    ):
        builds.sort(key=lambda build: natural_key(build or ""))
    return [result for result in results if result.build == builds[-1]]


class Standing:
    """Judges results against today's recipes."""

    def __init__(self, project: Project, book: Book) -> None:
        self._project, self._book = project, book
        self._by_fingerprint = {recipe.fingerprint: recipe for recipe in reversed(book.recipes.values())}

    def passes(self, result: Result, recipe: Recipe | None) -> bool:
        """A run is also held to checks that its recipe gained, or freed of those it lost, since it ran."""
        if recipe is None or result.record is None or result.fingerprint != recipe.fingerprint:
            return result.is_passing
        outcomes = {check.expression: check.passed for check in result.record.checks}
        wanted = recipe.stored["fields"].get("checks") or []
        if unseen := [expression for expression in wanted if expression not in outcomes]:
            steps = read_steps(self._project.root / result.path / STEPS_FILE)
            outcomes |= {
                expression: run_check(expression, steps, result.figures).passed for expression in unseen
            }
        result.failed_checks = [expression for expression in wanted if not outcomes[expression]]
        return result.is_passing

    def evidence(self, recipe: Recipe, results: Iterable[Result]) -> list[Result]:
        """The current, passing results of a recipe, under whatever name they were run. Its own come first."""
        found = [one for one in results if one.fingerprint == recipe.fingerprint and self.passes(one, recipe)]
        return [result for result in found if result.name == recipe.name] or found

    def rows(self, results: Iterable[Result], *, is_newest: bool) -> list[Row]:
        """The rows of one release. Earlier releases are history, and are not held to today's recipes."""
        rows: list[Row] = []
        groups: dict[str, list[Result]] = {}
        for result in results:
            if result.citation and result.is_live:
                rows.append(Row(result.name, [result]))
            elif result.is_live:
                recipe = self._recipe_of(result) if is_newest else None
                groups.setdefault(recipe.name if recipe else result.name, []).append(result)
        for name, group in sorted(groups.items(), key=lambda item: natural_key(item[0])):
            if row := self._row(name, group, is_newest):
                rows.append(row)
        return rows

    def _recipe_of(self, result: Result) -> Recipe | None:
        if result.fingerprint is None:
            return None
        return self._book.recipes.get(result.name) or self._by_fingerprint.get(result.fingerprint)

    def _row(self, name: str, group: list[Result], is_newest: bool) -> Row | None:
        recipe = self._book.recipes.get(name) if is_newest else None
        passing = [result for result in group if self.passes(result, recipe)]
        if not passing:
            return None
        current = [result for result in passing if recipe and result.fingerprint == recipe.fingerprint]
        latest = passing[-1]
        alike = current or (passing if len(passing) == 1 else [one for one in passing if _alike(one, latest)])
        repeats = latest_build(alike)
        # An accepted run may have no figure, and must not hide one that has.
        row = Row(name, [one for one in repeats if any(one.figures.values())] or repeats, recipe)
        newest = max(result.stored_at for result in row.repeats)
        row.later_failures = [one for one in group if one.stored_at > newest and not one.is_passing]
        if is_newest and not current and latest.as_run:
            row.stale = _why_stale(latest, recipe)
        return row


def _alike(one: Result, other: Result) -> bool:
    return one.fingerprint == other.fingerprint


def _why_stale(result: Result, recipe: Recipe | None) -> str:
    assert result.recipe is not None and result.as_run is not None
    if recipe is None:
        return "its recipe no longer exists"
    is_unchanged = fingerprint(result.recipe) == recipe.fingerprint
    now = "the recipe says" if is_unchanged else "is now"
    found = [
        f"{key} was {shown(old)} and {now} {shown(new)}"
        for key, (old, new) in changes(result.as_run, recipe.stored).items()
        if affects_run(key, old, new)
    ]
    if len(found) > _MOST_CHANGES:
        found[_MOST_CHANGES:] = [f"and {len(found) - _MOST_CHANGES} more"]
    cause = "the run did not follow its recipe" if is_unchanged else "its recipe has changed since this run"
    return f"{cause}: {'; '.join(found)}" if found else cause
