"""How the command that a run's recipe gives today differs from the one that perfdocs launched."""

import shlex
from contextlib import suppress

from perfdocs.logs.reader import Reader
from perfdocs.logs.settings import sorted_settings
from perfdocs.project.plugins import built_in
from perfdocs.project.project import Project
from perfdocs.recipes.commands import Flags, flags_in, flags_today
from perfdocs.recipes.recipe import Change, Recipe, StoredRecipe
from perfdocs.recipes.sameness import may_be_same
from perfdocs.results.measured import Measured


class CommandChanges:
    """Remembers its answers, since a series launches one recipe many times."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._known: dict[str, list[tuple[Recipe, StoredRecipe, Flags | None]]] = {}

    def __reduce__(self) -> tuple[type, tuple[Project]]:
        """Its answers are for today's recipes."""
        return CommandChanges, (self._project,)

    def __call__(self, run: Measured, recipe: Recipe) -> dict[str, Change]:
        if not (run.recipe and run.log.job) or (now := self._today(recipe, run.recipe)) is None:
            return {}
        if (then := run.recipe.get("flags")) is None:
            # Its whole command has its cluster's choices too, so a flag that is gone proves nothing.
            then = {name: value for name, value in _launched(run, now).items() if name in now}
        changes = {name: (then.get(name), now.get(name)) for name in now | then}
        return {name: pair for name, pair in changes.items() if _counts(name, pair, run.reader)}

    def _today(self, recipe: Recipe, stored: StoredRecipe) -> Flags | None:
        known = self._known.setdefault(recipe.name, [])
        for other, other_stored, flags in known:
            if other is recipe and other_stored == stored:
                return flags
        known.append((recipe, stored, flags := flags_today(self._project, recipe, stored)))
        return flags


def _launched(run: Measured, unknown: Flags) -> Flags:
    with suppress(ValueError):
        # A command that the log states is the trainer's own, and may be spelled otherwise.
        if run.provenance["command"] and "command" not in (run.log.stated or ()):
            return flags_in(shlex.split(run.provenance["command"]))
    return unknown


def _counts(name: str, pair: Change, reader: str) -> bool:
    if None not in pair and may_be_same(*pair):
        return False
    incidental = tuple(built_in(Reader)[reader].incidental) if reader in built_in(Reader) else ()
    return bool(sorted_settings({name.lstrip("-").replace("-", "_"): "on"}, incidental)[0])
