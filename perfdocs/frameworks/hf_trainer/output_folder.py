"""Trainer's output_dir, which tells of one job in several files."""

import re
from pathlib import Path

from perfdocs.logs.folders import JobFolder, is_events, plain_name

_STATE, _JSON_LINES = "trainer_state.json", ("trainer_log.jsonl", "logging.jsonl")
_EVENT_FOLDER = r"[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d_.*"


class OutputFolder(JobFolder):
    def logs_in(self, folder: Path, children: list[Path], files: list[Path]) -> list[Path] | None:
        """Only those with the best clock. Two clocks never agree, so they would count as two jobs."""
        lines = [file for file in files if plain_name(file) in _JSON_LINES]
        saved = (child / _STATE for child in children if child.name.startswith("checkpoint-"))
        states = [file for file in (*saved, folder / _STATE) if file.is_file()]
        if not (lines or states):
            return None
        events = [file for file in folder.glob("runs/**/*") if is_events(file) and file.is_file()]
        runs = list(folder.glob("wandb/*run-*/*.wandb"))
        consoles = [file for file in files if plain_name(file).endswith((".log", ".out"))]
        return events or list(filter(is_events, files)) or runs or lines or [*states[-1:], *consoles]

    def chain_of(self, file: Path) -> object:
        is_ours = is_events(file) and re.fullmatch(_EVENT_FOLDER, file.parent.name)
        return file.parent.parent if is_ours else None

    def in_launch_order(self, name: str) -> str:
        """Such a folder begins with the month's name. The file in it has the time as a number."""
        return "" if re.fullmatch(_EVENT_FOLDER, name) else name
