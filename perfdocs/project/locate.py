"""Finding the project without loading it, which `parse` rarely needs."""

from pathlib import Path

SETTINGS_FILE = "perfdocs.yml"


def find_root(start: Path) -> Path | None:
    start = start.resolve()
    return next((folder for folder in (start, *start.parents) if (folder / SETTINGS_FILE).is_file()), None)
