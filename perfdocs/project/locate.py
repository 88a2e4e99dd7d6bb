"""Finding the project without loading it, and the documentation tool that a folder belongs to."""

import re
from dataclasses import dataclass
from pathlib import Path

SETTINGS_FILE = "perfdocs.yml"


def find_root(start: Path) -> Path | None:
    start = start.resolve()
    return next((folder for folder in (start, *start.parents) if (folder / SETTINGS_FILE).is_file()), None)


_SIGNS = {"Sphinx": ("conf.py",), "Fern": ("fern.config.json", "fern/fern.config.json")}
_USUAL_FOLDERS = ("docs", "doc", "docs/source", "doc/source", "fern")


@dataclass(frozen=True)
class DocsTool:
    name: str
    # The folder of its pages.
    folder: Path


def _tool_in(folder: Path) -> DocsTool | None:
    names = (name for name, signs in _SIGNS.items() if any((folder / sign).is_file() for sign in signs))
    return next((DocsTool(name, folder) for name in names), None)


def other_tool_of(root: Path, path: Path) -> DocsTool | None:
    """Sphinx or Fern, if `path` is or lies in a folder of theirs below the project's root."""
    folders = (one for one in (path, *path.parents) if one != root and one.is_relative_to(root))
    return next(filter(None, map(_tool_in, folders)), None)


def is_in_sphinx(root: Path, path: Path) -> bool:
    return (tool := other_tool_of(root, path)) is not None and tool.name == "Sphinx"


def mkdocs_file(root: Path) -> Path | None:
    return next((path for path in (root / "mkdocs.yml", root / "mkdocs.yaml") if path.is_file()), None)


def docs_tool(root: Path) -> DocsTool | None:
    """Sphinx and Fern come first, since an mkdocs.yml beside them may be one that init wrote."""
    if other := next(filter(None, (_tool_in(root / name) for name in _USUAL_FOLDERS)), None):
        return other
    if not (config := mkdocs_file(root) or root / "zensical.toml").is_file():
        return None
    # Not parsed as YAML: the file may use tags that only MkDocs knows.
    stated = re.search(
        r"""^docs_dir *[:=] *["']?([^"'#\n]*[^"'#\s])""", config.read_text("utf-8", "replace"), re.M
    )
    return DocsTool(
        "Zensical" if config.suffix == ".toml" else "MkDocs", root / (stated[1] if stated else "docs")
    )
