"""Suites: recipes/suites/<name>.txt, with a recipe, or the path of its script or config, on each line."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from perfdocs.recipes.entries import Entry
from perfdocs.recipes.recipe import Recipe
from perfdocs.recipes.tree import Tree
from perfdocs.util.findings import Finding, PerfdocsError, error, suggest, warning


@dataclass
class Suite:
    file: str
    recipes: list[str] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)


def read_suites(tree: Tree, names: Mapping[str, Entry], recipes: Mapping[str, Recipe]) -> dict[str, Suite]:
    runnable = [name for name in names if not name.startswith("_")]
    by_config = {
        PurePosixPath(one.get("config")).stem: one.name for one in recipes.values() if one.get("config")
    }
    suites: dict[str, Suite] = {}
    for name in runnable:
        for title in names[name].suites:
            suites.setdefault(title, Suite(names[name].document.file)).recipes.append(name)
    for path in tree.files_below("recipes/suites"):
        if not path.endswith(".txt"):
            continue
        suite = suites[PurePosixPath(path).stem] = Suite(path)
        try:
            lines = (tree.read(path) or "").splitlines()
        except PerfdocsError as problem:
            suite.problems.append(problem.finding)
            continue
        for number, line in enumerate(lines, 1):
            name = line.partition("#")[0].strip()
            if name.endswith((".sh", ".yaml")):
                name = PurePosixPath(name).stem
                name = name if name in names else by_config.get(name, name)
            if name in suite.recipes:
                suite.problems.append(
                    warning("duplicate-entry", f"{name} is listed twice. Remove one.", path, number)
                )
            elif name in names and not name.startswith("_"):
                suite.recipes.append(name)
            elif name:
                cause = "is a base, which never runs." if name in names else "is no recipe."
                message = f"'{name}' {cause} {suggest(name, runnable)}"
                suite.problems.append(error("unknown-recipe", message, path, number))
    return suites
