"""The recipe of a job that a team's own launcher started, from what the launcher left in its folder."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from perfdocs.logs.folders import JobLogs, Started
from perfdocs.project.project import Project
from perfdocs.project.settings import SourceSettings
from perfdocs.recipes.book import Book, load_book
from perfdocs.recipes.recipe import Recipe
from perfdocs.recipes.sameness import may_be_same
from perfdocs.recipes.tree import Tree
from perfdocs.util.findings import Finding, warning


class Matcher:
    def __init__(self, project: Project) -> None:
        self._project = project

    @cached_property
    def _book(self) -> Book:
        return load_book(self._project)

    def recipe_of(self, job: JobLogs) -> Recipe | Finding | None:
        """None where no recipe is to be expected."""
        kinds = {source.kind for source in self._project.settings.sources}
        if not (job.launcher and job.launcher.source and job.launcher.source in kinds):
            return None
        if (started := job.launcher.started(Path(job.name))) is None:
            return _unmatched(job, "its folder does not say which recipe it ran")
        if not (name := next((name for name in started.names if name in self._book.entries), None)):
            return _unmatched(job, f"no recipe that 'sources' gives is named {started.names[0]}")
        recipe = self._as_it_ran(job.launcher.source, name, started) or self._book.recipes.get(name)
        if recipe is None:
            return _unmatched(job, f"its recipe {name} cannot be read")
        if started.gpus not in (None, recipe.get("gpus")):
            return _unmatched(job, f"it ran {name} on {started.gpus} GPUs, not {recipe.get('gpus')}")
        # They make it another run than the recipe's, so its row will be stale, and say why.
        overrides = {
            f"options.{key}": value
            for key, value in started.overrides.items()
            if not may_be_same(value, recipe.config.values.get(key))
        }
        return replace(recipe, fields=recipe.fields | overrides)

    def _as_it_ran(self, kind: str, name: str, started: Started) -> Recipe | None:
        """From the job's own copy of the code, which may be older than the checkout."""
        if started.code is None:
            return None
        settings = self._project.settings.model_copy(
            update={"sources": [SourceSettings(kind=kind, select=[name])]}
        )
        return load_book(replace(self._project, settings=settings), Tree(started.code)).recipes.get(name)


def _unmatched(job: JobLogs, cause: str) -> Finding:
    message = f"Stored without a recipe, since {cause}. To give it one, import it with --recipe."
    return warning("unmatched", message, job.name)
