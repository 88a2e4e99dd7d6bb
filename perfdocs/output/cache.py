"""What the last render left in a folder, so that the next one makes only what changed."""

import json
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import TypeAdapter

from perfdocs.output.ownership import OurFiles
from perfdocs.pages.paths import ASSETS
from perfdocs.project.project import Project
from perfdocs.util.files import digest, stamp_of, write_if_changed
from perfdocs.util.parallel import meanwhile

Survey = Callable[[], tuple["RenderCache", OurFiles]]
_Entry = tuple[list[str], int | None]


def _cache_name(project: Project, root: Path) -> str:
    return digest("" if root == project.root else project.shown(root))


def render_lock(project: Project, root: Path) -> FileLock:
    return FileLock(project.scratch("locks") / f"render-{_cache_name(project, root)}.lock")


@contextmanager
def surveyed(project: Project) -> Iterator[Survey]:
    """Locks the project's pages. Another process looks at them, so that results can be loaded meanwhile."""
    with render_lock(project, project.root), meanwhile(partial(on_disk, project)) as survey:
        yield survey


def on_disk(project: Project) -> tuple["RenderCache", OurFiles]:
    cache = RenderCache(project, project.root)
    outputs = sorted({file.rpartition("/")[0] for file in cache.files() if file.endswith(ASSETS)})
    return cache, OurFiles(project, outputs)


class RenderCache:
    """The names of the files that each key gave, and a stamp of their sizes and times."""

    def __init__(self, project: Project, root: Path) -> None:
        self._root, self._folder = str(root), project.scratch(f"render/{_cache_name(project, root)}")
        self._entries: dict[str, _Entry] = _stored(self._folder / "files.json", _Entry)
        self.untouched = {
            key: files
            for key, (files, stamp) in self._entries.items()
            if stamp and stamp == self._stamp(files)
        }

    def files(self) -> set[str]:
        return set().union(*(files for files, _ in self._entries.values()))

    def save(self, names: dict[str, list[str]], current: Container[str]) -> None:
        """A file that is not current is a person's, and is looked at again each time."""
        entries = {}
        for key, files in names.items():
            if key in self.untouched:
                entries[key] = self._entries[key]
            else:
                entries[key] = files, self._stamp(files) if all(file in current for file in files) else None
        write_if_changed(self._folder / "files.json", json.dumps(entries))

    def parts(self, name: str, makers: list[tuple[str, Callable[[], Any]]]) -> list[Any]:
        """What each key gave the last time, or else its maker. Only these are kept under the name."""
        known = _stored(path := self._folder / f"parts-{name}.json", Any)
        parts = {key: known[key] if key in known else make() for key, make in makers}
        write_if_changed(path, json.dumps(parts))
        return [parts[key] for key, _ in makers]

    def _stamp(self, files: list[str]) -> int | None:
        return stamp_of(f"{self._root}/{file}" for file in files)


def _stored(path: Path, kind: Any) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return TypeAdapter(dict[str, kind]).validate_json(path.read_bytes())
    return {}
