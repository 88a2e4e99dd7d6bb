"""What changed in the resolved recipes since a git ref, and the evidence on either side."""

from dataclasses import dataclass, field, replace
from typing import Literal

from perfdocs.project.locate import SETTINGS_FILE
from perfdocs.project.project import Project, project_from
from perfdocs.recipes.book import Book, load_book
from perfdocs.recipes.recipe import Change, Recipe, changes
from perfdocs.recipes.tree import CommittedTree
from perfdocs.results.editions import Results, sound_results
from perfdocs.results.repeats import alike_groups, latest_build
from perfdocs.results.standing import Row
from perfdocs.review.verdict import Comparison, add_footnotes, compare_rows
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.git import Git


@dataclass
class RecipeDiff:
    name: str
    kind: Literal["changed", "added", "removed"]
    fields: dict[str, Change] = field(default_factory=dict)
    # For each field: "own edit", or what it was inherited from.
    origins: dict[str, str] = field(default_factory=dict)
    affects_run: bool = True
    before: Row | None = None
    after: Row | None = None

    @property
    def needs_run(self) -> bool:
        return self.kind != "removed" and self.affects_run and self.after is None

    @property
    def comparison(self) -> Comparison | None:
        before, after = self.before, self.after
        if not (before and after and self.affects_run):
            return None
        add_footnotes(comparison := compare_rows(before, after), {})
        return comparison


def book_at(project: Project, ref: str) -> Book:
    """Read from git's objects; the checkout is not touched."""
    tree = CommittedTree(project.root, Git(project.root).commit_of(ref))
    try:
        settings = tree.read(SETTINGS_FILE)
        # Code is never taken from the ref: its files are read with today's plug-ins.
        then = replace(project_from(project.root, settings), plugins=project.plugins) if settings else project
        return load_book(then, tree).require_sound()
    except PerfdocsError as problem:
        message = f"The recipes are broken at {ref}: {problem} Compare with a ref where they resolve."
        raise PerfdocsError(message, code="broken-at-ref") from None


def diff_recipes(project: Project, ref: str) -> list[RecipeDiff]:
    old, results = book_at(project, ref), sound_results(project)
    new = results.book
    diffs = []
    for name in {**new.recipes, **old.recipes}:
        before, after = old.recipes.get(name), new.recipes.get(name)
        if before and after:
            fields = changes(before.stored, after.stored)
            origins = {key: _origin(key, before, after, new) for key in fields}
            diff = RecipeDiff(name, "changed", fields, origins, before.fingerprint != after.fingerprint)
        else:
            diff = RecipeDiff(name, "added" if after else "removed")
        if diff.fields or diff.kind != "changed":
            diff.before, diff.after = _newest(results, before), _newest(results, after)
            diffs.append(diff)
    return diffs


def changed_since(project: Project, ref: str, among: list[str] | None) -> list[str]:
    """The recipes that now run something else."""
    changed = [one.name for one in diff_recipes(project, ref) if one.kind != "removed" and one.affects_run]
    return changed if among is None else [name for name in among if name in changed]


def _newest(results: Results, recipe: Recipe | None) -> Row | None:
    found = results.evidence(recipe, results.frame) if recipe else []
    if recipe is None or not found:
        return None
    latest = max(found, key=lambda run: run.first_stored_at)
    groups = alike_groups([run for run in found if run.release == latest.release])
    return Row(recipe.name, latest_build(next(group for group in groups if latest in group)), recipe)


def _origin(key: str, before: Recipe, after: Recipe, new: Book) -> str:
    if key.startswith("config."):
        return f"its config file, {after.get('config') or before.get('config')}"
    if key.startswith("architecture."):
        return f"the architecture of {after.get('model')}"
    was, now = before.origins.get(key), after.origins.get(key)
    if now and now.recipe == after.name:
        return f"own edit ({now.place})"
    if was and was.recipe == after.name:
        return f"own edit: its value was removed{f', so it inherits from {now}' if now else ''}"
    earlier = was.recipe if was else "a parent"
    source = f"inherited from {now}" if now else f"no longer inherited from {earlier}"
    if before.parents != after.parents:
        return f"{source}, as it now extends {', '.join(after.parents) or 'nothing'}"
    if was and now and was.recipe != now.recipe and _no_longer_sets(was.recipe, key, new):
        return f"{source}, as {was.recipe} no longer sets it"
    return source


def _no_longer_sets(name: str, key: str, book: Book) -> bool:
    recipe = book.recipes.get(name) or book.bases.get(name)
    return recipe is None or key not in recipe.origins or recipe.origins[key].recipe != name
