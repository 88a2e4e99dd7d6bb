"""Every setting that was assigned to a configuration, under dotted keys, with its place."""

import dataclasses
import enum
import hashlib
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

from perfdocs.frameworks.megatron.probe.importing import ROOT, Failed
from perfdocs.frameworks.megatron.probe.stand_ins import (
    Place,
    StandIn,
    is_unknown,
    label_of,
    line_of,
    places_of,
)

_DEEPEST = 12
# The key of what a configuration was made from, such as a model's name on the hub.
MADE_FROM = "from"


def settings_of(value: Any, key: str = "", place: Place | None = None) -> Iterator[tuple[str, Any, Any]]:
    members = _members(value) if key.count(".") < _DEEPEST else None
    if members is None:
        yield key, _plain(value), place
        return
    own = places_of(value) if hasattr(value, "__dict__") else {}
    for name, member in members.items():
        inner = own.get(name) or (place and line_of(name, place))
        yield from settings_of(member, f"{key}.{name}" if key else name, inner)


def _members(value: Any) -> dict[str, Any] | None:
    """None for a value that has no parts."""
    if isinstance(value, Failed):
        raise value.problem
    if isinstance(value, dict):
        return {str(name): member for name, member in value.items()}
    if isinstance(value, StandIn):
        members = {name: one for name, one in vars(value).items() if not name.startswith("__")}
        # Only a name that was read from a library's constant, as `.name` is, would be left.
        if not (value or is_unknown(value)):
            return None
        arguments = [_plain(one) for one in vars(value)["__arguments__"] or ()]
        return members | (
            {MADE_FROM: arguments[0] if len(arguments) == 1 else arguments} if arguments else {}
        )
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        # A default is the library's, not the recipe's.
        defaults = {one.name: one.default for one in dataclasses.fields(value)}
        names = [*defaults, *(name for name in getattr(value, "__dict__", ()) if not name.startswith("__"))]
        members = {name: getattr(value, name, None) for name in names}
        return {name: one for name, one in members.items() if one != defaults.get(name, dataclasses.MISSING)}
    return None


def _plain(value: Any, depth: int = 0) -> Any:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, str | PurePath):
        return _portable(str(value))
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return value if abs(value) < float("inf") else str(value)
    if depth > _DEEPEST:
        return None
    if isinstance(value, list | tuple | set | frozenset | range):
        items = [_plain(item, depth + 1) for item in value]
        return sorted(items, key=str) if isinstance(value, set | frozenset) else items
    if (members := _members(value)) is not None:
        parts = {name: _plain(member, depth + 1) for name, member in members.items()}
        return {name: part for name, part in parts.items() if part is not None} or None
    return label_of(value) if isinstance(value, StandIn) else getattr(value, "__name__", type(value).__name__)


def _portable(text: str) -> str:
    """The scratch folder's path is no part of a recipe, and the content of a file that it names is."""
    if str(ROOT) not in text:
        return text
    short = text.replace(f"{ROOT}/", "").replace(str(ROOT), ".")
    if len(text) < 1000 and Path(text).is_file():
        return f"{short}#{hashlib.sha256(Path(text).read_bytes()).hexdigest()[:8]}"
    return short
