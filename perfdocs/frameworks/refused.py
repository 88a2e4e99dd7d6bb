"""Formats that look like a supported one, and would give wrong figures if read as it."""

from typing import ClassVar

from perfdocs.logs.console import ConsoleReader
from perfdocs.logs.scanner import Handler, StepLines
from perfdocs.model.steps import Steps
from perfdocs.util.findings import PerfdocsError


class _Refused(ConsoleReader):
    only_refuses = True
    reason: ClassVar[str]
    # If there are any, a marked line must also hold one of these.
    signs: ClassVar[tuple[str, ...]] = ()
    _seen_at: int | None = None

    def handlers(self) -> dict[str, Handler]:
        return dict.fromkeys(self.markers, self._see)

    def _see(self, text: str, number: int) -> None:
        if not self.signs or any(sign in text for sign in self.signs):
            self._seen_at = self._seen_at or number

    def rows(self, step_lines: StepLines) -> Steps:
        if self._seen_at:
            raise PerfdocsError(self.reason, self.file, self._seen_at, "refused-format")
        return {}


class ProgressBars(_Refused):
    name = "nemo1"
    reason = (
        "These are NeMo 1 progress bars, whose step times are rounded rolling means, so perfdocs does "
        "not read them. Write each step's own time to a CSV table instead."
    )
    markers = ("timing in s=", "timing in s : ")
    signs = ("%|", "DLL ", "it/s", "s/it")
