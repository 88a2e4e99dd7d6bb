"""Suites: recipes/suites/<name>.txt, with a recipe, or the path of its script or config, on each line."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from perfdocs.recipes.entries import Entry
from perfdocs.recipes.matrix import Sweep
from perfdocs.recipes.recipe import Recipe
from perfdocs.recipes.tree import Tree
from perfdocs.util.findings import Finding, error, noting, suggest, warning


@dataclass
class Suite:
    file: str
    recipes: list[str] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)


def read_suites(
    tree: Tree,
    folder: str,
    names: Mapping[str, Entry],
    recipes: Mapping[str, Recipe],
    sweeps: Mapping[str, Sweep],
) -> dict[str, Suite]:
    runnable = [name for name in names if not name.startswith("_")]
    configured = [recipe for recipe in recipes.values() if recipe.get("config")]
    by_config = {PurePosixPath(recipe.get("config")).stem: recipe.name for recipe in configured}
    suites = {name: Suite(names[name].document.file, list(one.recipes)) for name, one in sweeps.items()}
    for name in runnable:
        for title in names[name].suites:
            suites.setdefault(title, Suite(names[name].document.file)).recipes.append(name)
    for path in tree.files_below(f"{folder}/suites"):
        if not path.endswith(".txt"):
            continue
        suite = suites[PurePosixPath(path).stem] = Suite(path)
        lines = []
        with noting(suite.problems):
            lines = (tree.read(path) or "").splitlines()
        for number, line in enumerate(lines, 1):
            name = line.partition("#")[0].strip()
            if name.endswith((".sh", ".yaml")):
                name = PurePosixPath(name).stem
                name = name if name in names else by_config.get(name, name)
            if name in suite.recipes:
                message = f"{name} is listed twice. Remove one."
                suite.problems.append(warning("duplicate-entry", message, path, number))
            elif name in sweeps:
                suite.recipes += [one for one in sweeps[name].recipes if one not in suite.recipes]
            elif name in names and not name.startswith("_"):
                suite.recipes.append(name)
            elif name:
                cause = "is a base, which never runs." if name in names else "is no recipe."
                message = f"'{name}' {cause} {suggest(name, runnable)}"
                suite.problems.append(error("unknown-recipe", message, path, number))
    return suites
