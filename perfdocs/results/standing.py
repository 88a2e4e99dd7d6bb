"""Which result stands for a recipe: the latest build, the median repeat, current or stale."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from perfdocs.model.releases import natural_key
from perfdocs.recipes.recipe import Recipe, StoredRecipe, affects_run, changes, fingerprint, shown
from perfdocs.results.load import Result
from perfdocs.results.measured import Measured

_MOST_CHANGES = 6
_NO_RECIPE = "its recipe no longer exists"


@dataclass(eq=False)
class Row:
    """One line of a table: the median run among the repeats of one build, or a cited row."""

    name: str
    repeats: Sequence[Result]
    recipe: Recipe | None = None
    # None where the row is current, has no recipe, or is history.
    stale: str | None = None
    later_failures: list[Measured] = field(default_factory=list)

    @cached_property
    def result(self) -> Result:
        # Of an even number, the slower of the middle two: a real run, never an average.
        return sorted(self.repeats, key=_slowness)[len(self.repeats) // 2]

    @property
    def run(self) -> Measured | None:
        return self.result if isinstance(self.result, Measured) else None


def standing(results: pd.DataFrame, recipes: Mapping[str, Recipe] | None) -> list[Row]:
    """The rows for the results of one release. History is given no recipes, and is never stale."""
    live = results[~results.superseded & ~results.withdrawn]
    cited, runs = live.index[live.kind == "cited"], live[live.kind == "measured"]
    recipe_of = RecipeFinder(recipes or {})
    names = [(recipe_of(run) or run).name for run in runs.index] if recipes else runs.name.tolist()
    groups = runs.index.to_series().groupby(names, sort=False).agg(list) if names else pd.Series()
    rows = (_row(str(name), group, recipes) for name, group in groups.items())
    measured = sorted(filter(None, rows), key=lambda row: natural_key(row.name))
    return [*(Row(one.name, [one]) for one in cited), *measured]


class RecipeFinder:
    """Today's recipe for a run: the one of its name, or one that runs the same thing under another."""

    def __init__(self, recipes: Mapping[str, Recipe]) -> None:
        self._recipes = recipes

    @cached_property
    def _by_fingerprint(self) -> dict[str | None, Recipe]:
        return {recipe.fingerprint: recipe for recipe in reversed(list(self._recipes.values()))}

    def __call__(self, run: Measured) -> Recipe | None:
        if run.recipe is None:
            return None
        return self._recipes.get(run.name) or self._by_fingerprint.get(run.fingerprint)


def latest_build(runs: list[Measured]) -> list[Measured]:
    """Builds named alike, as rc1 and rc2 are, go by their numbers; others by when they first appeared."""
    builds = list(dict.fromkeys(run.build for run in sorted(runs, key=lambda run: run.stored_at)))
    if len(builds) > 1 and len({build and re.sub(r"\d{1,4}", "#", build) for build in builds}) == 1:
        builds.sort(key=lambda build: natural_key(build or ""))
    return [run for run in runs if run.build == builds[-1]]


def _slowness(result: Result) -> tuple[float, str]:
    rate = result.figures.get("tokens_per_s_per_gpu")
    return (1 / rate if rate else result.figures.get("step_time_s") or float("inf")), result.id


def _row(name: str, group: list[Measured], recipes: Mapping[str, Recipe] | None) -> Row | None:
    if not (passing := [run for run in group if run.is_passing]):
        return None
    recipe, latest = recipes.get(name) if recipes else None, passing[-1]
    current = [run for run in passing if recipe and run.fingerprint == recipe.fingerprint]
    alike = current or [run for run in passing if run is latest or run.fingerprint == latest.fingerprint]
    repeats = latest_build(alike)
    # An accepted run may have no figure, and must not hide one that has.
    repeats = [run for run in repeats if any(run.figures.values())] or repeats
    newest = max(run.stored_at for run in repeats)
    row = Row(name, repeats, recipe)
    row.later_failures = [run for run in group if run.stored_at > newest and not run.is_passing]
    if recipes is not None and not current and latest.recipe and latest.as_run:
        row.stale = _why_stale(latest.recipe, latest.as_run, recipe) if recipe else _NO_RECIPE
    return row


def _why_stale(planned: StoredRecipe, as_run: StoredRecipe, recipe: Recipe) -> str:
    is_unchanged = fingerprint(planned) == recipe.fingerprint
    now = "the recipe says" if is_unchanged else "is now"
    found = [
        f"{key} was {shown(old)} and {now} {shown(new)}"
        for key, (old, new) in changes(as_run, recipe.stored).items()
        if affects_run(key, old, new)
    ]
    if len(found) > _MOST_CHANGES:
        found[_MOST_CHANGES:] = [f"and {len(found) - _MOST_CHANGES} more"]
    cause = "the run did not follow its recipe" if is_unchanged else "its recipe has changed since this run"
    return f"{cause}: {'; '.join(found)}" if found else cause
