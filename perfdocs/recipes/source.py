"""The RecipeSource protocol: recipes from a team's own files. docs/reference/plugins.md is its reference."""

import json
import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from perfdocs.project.plugins import Plugin, Plugins, blaming
from perfdocs.project.settings import SourceSettings
from perfdocs.recipes.tree import CommittedTree, Tree
from perfdocs.util.findings import PerfdocsError


@dataclass(frozen=True)
class SourceFiles:
    """The files below a source's path: in the working tree or, for `diff`, as they were at a commit."""

    _tree: Tree
    _path: str

    def _in_project(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self._path, name))

    def names(self, folder: str = ".") -> list[str]:
        found = self._tree.files_below(self._in_project(folder))
        return [posixpath.relpath(name, self._path) for name in found]

    def read(self, name: str) -> str:
        if (text := self._tree.read(self._in_project(name))) is None:
            raise PerfdocsError("The file does not exist. Check the source's 'path'.", self._in_project(name))
        return text


class RecipeSource(Plugin):
    kind = "source"

    def recipes(self, files: SourceFiles) -> Iterable[Mapping[str, Any]]:
        """Each with its fields, its `name`, the `file` that defines it, and maybe a list of `suites`."""
        raise NotImplementedError("a recipe source needs the method 'recipes'")


def sourced(settings: SourceSettings, tree: Tree, plugins: Plugins) -> list[tuple[str, str, list[str], Any]]:
    """Each recipe as its name, file, suites and fields."""
    source, files, found = plugins.get(RecipeSource, settings.kind), SourceFiles(tree, settings.path), []
    if not isinstance(tree, CommittedTree) and not (tree.root / settings.path).is_dir():
        raise PerfdocsError(f"The source's path '{settings.path}' is no folder. Give one inside the project.")
    with blaming(f"source.{source.name}"):
        for given in source().recipes(files):
            fields = json.loads(json.dumps(dict(given), default=str))
            if not {"name", "file"} <= fields.keys():
                raise ValueError("each recipe needs a 'name' and a 'file'")
            name, file, suites = fields.pop("name"), fields.pop("file"), fields.pop("suites", [])
            suites = [suites] if isinstance(suites, str) else list(map(str, suites))
            found.append((str(name), files._in_project(file), suites, fields))
    return found
