"""The keys of the render cache, which follow from all that a page reads."""

import copyreg
import hashlib
import io
import pickle
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

from perfdocs.pages.models import ModelRows, Placed
from perfdocs.project.harmless import Harmless
from perfdocs.project.settings import PageSettings
from perfdocs.recipes.recipe import Recipe
from perfdocs.results.cited import Cited
from perfdocs.results.commands import CommandChanges
from perfdocs.results.measured import Measured
from perfdocs.results.shown.rows import Row
from perfdocs.util.files import stamp_of

Reducers = dict[type, Callable[[Any], Any]]
# A run refers to others: its job's imports, and the last of its lineage.
_BY_ID: Reducers = {
    **copyreg.dispatch_table,
    Measured: lambda run: (str, (f"{run.id} {run.stored_at}",)),
    # The first is in every key, with the settings. The answers of the second are in the rows.
    **dict.fromkeys((Harmless, CommandChanges), lambda _: (str, ())),
}


_SHARED = (Measured, Cited, Recipe, Row, ModelRows)
_OPENED = {*_SHARED, Placed, list, tuple}


class InputKeys:
    """Gives a digest of every value that some inputs hold."""

    def __init__(self, root: Path, common: str, known: Mapping[object, str]) -> None:
        self._root, self._common = root, common
        # By the id of each value that many pages share. The value is kept, so that no other gets its id.
        self._digests: dict[int, str] = {id(one): found for one, found in known.items()}
        self._kept = list(known)
        self._reducers: Reducers = {
            **copyreg.dispatch_table,
            **dict.fromkeys(_SHARED, lambda one: (str, (self.digested([one]),))),
            # Its set of given keys would come in another order each time.
            PageSettings: lambda settings: (str, (repr(settings),)),
        }

    def __call__(self, make: Callable[..., object], inputs: Iterable[object]) -> str:
        return _digest((self._common, make.__module__, make.__name__, self.digested(inputs)), self._reducers)

    def digested(self, values: Iterable[Any]) -> list[Any]:
        """Pickling would reach these too, but is slow to call back for each of 100,000."""
        known = self._digests.get
        return [known(id(one)) or (self._first(one) if type(one) in _OPENED else one) for one in values]

    def _first(self, one: Any) -> object:
        if type(one) not in _SHARED:
            return self.digested(_values(one) if isinstance(one, Placed) else one)
        if isinstance(one, Row | ModelRows):
            found = _digest(self.digested(_values(one)), self._reducers)
        elif isinstance(one, Measured):
            files = stamp_of(f"{self._root}/{one.path}/{name}" for name in one.stored_files)
            found = _digest((_loaded(one), files), _BY_ID)
        else:
            found = _digest(_values(one), _BY_ID)
        self._digests[id(one)] = found
        self._kept.append(one)
        return found


# What loading adds to a record, whose own bytes are in `checksum`.
_loaded = attrgetter(*(one.name for one in fields(Measured) if not one.init))


def _values(record: Any) -> Iterable[object]:
    """Without its cached properties, which follow from these."""
    return _getter(record.__class__)(record)


@cache
def _getter(kind: Any) -> Callable[[Any], Iterable[object]]:
    return attrgetter(*kind.__dataclass_fields__)


def _digest(value: object, reducers: Reducers) -> str:
    pickler = pickle.Pickler(stream := io.BytesIO())
    # Without the memo, equal values give equal bytes whether or not they are one object.
    pickler.fast, pickler.dispatch_table = True, reducers
    pickler.dump(value)
    return hashlib.sha256(stream.getbuffer()).hexdigest()[:20]
