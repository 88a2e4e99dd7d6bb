"""The Reader protocol. docs/reference/plugins.md is its reference."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar

from perfdocs.model.steps import Tags
from perfdocs.project.plugins import Plugin


class Reader(Plugin):
    """A log format. Each file is read by a new instance."""

    kind = "reader"
    _types: ClassVar = {"tags": Mapping, "markers": Collection}
    # The trainer's own name for a value -> our column, or our column and the factor to our unit.
    tags: ClassVar[Tags] = {}
    # Only lines that hold one of these reach read_line. With none, every line does.
    markers: ClassVar[Sequence[str]] = ()

    def may_read(self, head: str) -> bool:
        """Whether a text that begins like this may be of this format."""
        return True

    def read_line(self, line: str) -> Mapping[str, Any] | None:
        """A report, as 'step' and values by tag; or settings, which have no 'step'; or None."""
        return None

    def facts(self, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        """What the settings of one launch say, under the field names of a recipe."""
        return settings

    def step_shift(self, first: int, last: int, facts: Mapping[str, Any]) -> int:
        """What to add to a file's step numbers, so that they count from 1."""
        return 1 if first == 0 else 0
