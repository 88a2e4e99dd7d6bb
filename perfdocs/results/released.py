"""released.json: how each result of a version stood against the recipes when the version shipped."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from perfdocs.util import limits
from perfdocs.util.files import parse_json, read_text, write_if_changed
from perfdocs.util.findings import Finding, PerfdocsError, counted, error
from perfdocs.util.secrets import Scrubber
from perfdocs.util.yamlio import require_format

RELEASED_FILE = "released.json"


@dataclass(frozen=True)
class Standing:
    """All that pages took from a run's recipe. A cited row, or a run with no recipe, has the defaults."""

    # Its recipe's name, which may be a later one than the run's.
    name: str | None = None
    is_current: bool = False
    stale: str | None = None
    departure: str | None = None
    failed_checks: list[str] | None = None
    is_swept: bool = False
    # The recipe's `notes` and `window`, where they have changed since the run.
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Released:
    format: Literal[1]
    # By id.
    results: dict[str, Standing]
    # For each recipe of a sweep, the layouts that the sweep left out, and why.
    left_out: list[tuple[list[str], dict[str, str]]] = field(default_factory=list)


_RECORD = TypeAdapter(Released)


def write_released(folder: Path, record: Released) -> None:
    data = _RECORD.dump_python(record, mode="json", exclude_defaults=True)
    write_if_changed(folder / RELEASED_FILE, f"{json.dumps(data, indent=1)}\n".encode())


def read_released(folder: Path, shown: str) -> Released:
    data = parse_json(text := read_text(folder / RELEASED_FILE, limits.JSON_BYTES, shown), shown)
    if (scrubber := Scrubber()).knows_one_in(text.encode()):
        data = scrubber.data(data)
    require_format(data.get("format", 1) if isinstance(data, dict) else 1, 1, shown)
    try:
        return _RECORD.validate_python(data)
    except ValidationError:
        message = "The record is damaged. Restore it from git."
        raise PerfdocsError(message, shown, code="broken-record") from None


def refuse_released(results: Path, release: str) -> None:
    if (results / release / RELEASED_FILE).exists():
        raise PerfdocsError(
            f"{release} is released, and takes no more results. Store them under the next version, "
            f"or open this one again by deleting {results.name}/{release}/{RELEASED_FILE}.",
            code="released",
        )


def changed_since(record: Released, ids: Sequence[Sequence[str]], shown: str) -> Iterator[Finding]:
    """`ids` has those of each result. A merge can bring a result that `import` would have refused."""
    added = [own[0] for own in ids if record.results.keys().isdisjoint(own)]
    lost = sorted(record.results.keys() - {one for own in ids for one in own})
    for found, verb, remedy in (
        (added, "gained", "Move them to another version"),
        (lost, "lost", "Restore them"),
    ):
        if found:
            cause = f"Since its release, this version has {verb} {counted(len(found), 'result')}"
            advice = f"{remedy}, or delete this file and run 'perfdocs release' again."
            yield error("changed-since-release", f"{cause}, such as {found[0]}. {advice}", shown)


def release_advice(version: str) -> str:
    return (
        f"If {version} has shipped, run 'perfdocs release {version}' without the recipe's edit and commit "
        "that first, so that its pages stay as they are."
    )
