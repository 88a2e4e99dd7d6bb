"""Each release as a render worked it out, so that the next one loads only those that changed.

`check` never looks here.
"""

import io
import pickle
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from perfdocs.output.keys import InputKeys
from perfdocs.project.fingerprint import fingerprint_of
from perfdocs.project.project import Project
from perfdocs.recipes.book import load_book
from perfdocs.results.load import Result, Store, load_store
from perfdocs.results.result import by_release
from perfdocs.results.shown.editions import Edition, KnownRows, Results
from perfdocs.util.files import digest, write_if_changed


@dataclass
class _Release:
    store: Store
    rows: KnownRows
    # Of its results and rows, for the keys of pages.
    digests: dict[object, str]


class Shelf:
    def __init__(self, project: Project, stamps: Mapping[str, str]) -> None:
        """`stamps` are from before anything is loaded, so that an edit meanwhile is seen the next time."""
        self._project, self._stamps, self._folder = project, stamps, project.scratch("releases")
        self._paths: dict[str, Path] = {}
        self._kept: dict[str, _Release] = {}

    def results(self) -> Results:
        # The recipes come first, since they tell which values are secrets.
        book, common = load_book(self._project), fingerprint_of(self._project)
        # Nobody can foresee a stamp, so a pickle that came with a checkout is never opened.
        self._paths = {name: self._folder / digest([common, one], 32) for name, one in self._stamps.items()}
        for name, path in self._paths.items():
            # A damaged pickle may raise anything.
            with suppress(Exception):
                self._kept[name] = _Unpickler(path.read_bytes(), self._project).load()
        rows = {key: own for kept in self._kept.values() for key, own in kept.rows.items()}
        stores = {name: kept.store for name, kept in self._kept.items()}
        store = load_store(self._project, known=stores).require_sound()
        return Results(self._project, book.require_sound(), store, rows)

    def digests(self) -> dict[object, str]:
        return {one: found for kept in self._kept.values() for one, found in kept.digests.items()}

    def save(self, results: Results, editions: Iterable[Edition], key_of: InputKeys) -> None:
        unbound = [one for one in editions if one.recipes is None]
        for name, own in by_release(results.arranged).items():
            rows = {tuple(one.results): one.rows for one in unbound if one.release == name}
            is_kept = name in self._kept and self._kept[name].rows.keys() >= rows.keys()
            if name in self._paths and not is_kept:
                shared: list[object] = [*own, *(row for each in rows.values() for row in each)]
                digests = dict(zip(shared, key_of.digested(shared), strict=True))
                release = _Release(self._part_of(results.store, name, own), rows, digests)
                _Pickler(stream := io.BytesIO()).dump(release)
                write_if_changed(self._paths[name], stream.getvalue())
        for path in set(self._folder.iterdir()) - set(self._paths.values()):
            path.unlink(missing_ok=True)

    def _part_of(self, store: Store, release: str, results: list[Result]) -> Store:
        folder = f"{self._project.results / release}/"
        released = {name: one for name, one in store.released.items() if name == release}
        files = [file for file in store.other_files if file.startswith(folder)]
        return Store(store.folder, results, [], released, files)


class _Pickler(pickle.Pickler):
    def persistent_id(self, value: object) -> str | None:
        return "project" if type(value) is Project else None


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, project: Project) -> None:
        super().__init__(io.BytesIO(data))
        self._project = project

    def persistent_load(self, _: str) -> Project:
        return self._project
