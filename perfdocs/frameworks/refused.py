"""Formats that look like a supported one, and would give wrong figures if read as it."""

from perfdocs.logs.scanner import Handler, Listener
from perfdocs.util.findings import PerfdocsError


class Lookalikes(Listener):
    def __init__(self, file: str) -> None:
        self._file = file
        self.mlperf: PerfdocsError | None = None
        self.progress_bars: PerfdocsError | None = None

    def handlers(self) -> dict[str, Handler]:
        return {":::MLL": self._mlperf, "timing in s=": self._bar, "timing in s : ": self._bar}

    def _mlperf(self, text: str, number: int) -> None:
        self.mlperf = self.mlperf or PerfdocsError(
            "This is an MLPerf log, which times training to a target and which perfdocs does not read. "
            "If it also holds a trainer's own step lines, name their format with --reader.",
            self._file,
            number,
            "refused-format",
        )

    def _bar(self, text: str, number: int) -> None:
        if "%|" in text or "DLL " in text or "it/s" in text or "s/it" in text:
            self.progress_bars = self.progress_bars or PerfdocsError(
                "These are NeMo 1 progress bars, whose step times are rounded rolling means, "
                "so perfdocs does "
                "not read them. Write each step's own time to a CSV table instead.",
                self._file,
                number,
                "refused-format",
            )
