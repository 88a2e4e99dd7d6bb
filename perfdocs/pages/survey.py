"""Searching a project for what renders have left in it: pages, filled regions and ledgers."""

import os
from collections.abc import Iterable
from pathlib import Path

from perfdocs.pages.ledger import IGNORE_FILE, SPARE_FILE, Ledger, read_ledger
from perfdocs.pages.marker import Marker, marker_of
from perfdocs.pages.paths import REBUILT_FOLDERS
from perfdocs.pages.regions import filled_regions
from perfdocs.project.locate import SETTINGS_FILE
from perfdocs.project.project import Project
from perfdocs.util import limits
from perfdocs.util.git import Git

_MARKDOWN = (".md", ".mdx", ".markdown", ".mdown", ".mkd")
# A folder that holds one of these is another project, another repository or a Python environment.
_FOREIGN = (SETTINGS_FILE, ".git", "pyvenv.cfg")


class Survey:
    """All paths are from the project's root."""

    def __init__(self, project: Project, earlier_outputs: Iterable[str] = ()) -> None:
        self._root = project.root
        # Not copies, whose marker states another path, and not the pages that a ledger lists.
        self.pages: dict[str, Marker] = {}
        # For each file, the name and first line of its filled regions.
        self.regions: dict[str, list[tuple[str, int]]] = {}
        self.ledgers: dict[str, Ledger] = {}
        self._skipped = {project.settings.results, "site"}
        # An output folder is searched even if it is hidden or ignored.
        for output in dict.fromkeys([project.settings.output, *earlier_outputs]):
            self._walk(output, None)
            self._skipped |= {output, project.shown((self._root / output).resolve())}
        self._walk("", Git(project.root))

    def _walk(self, top: str, git: Git | None) -> None:
        level = [top]
        while level:
            level = [below for folder in level for below in self._visit(folder, is_top=folder == top)]
            # Asking by pattern is cheap. Only the few that match are looked up among the tracked files.
            if git and level and (matching := git.ignored(level, even_tracked=True)):
                ignored = git.ignored(sorted(matching))
                level = [folder for folder in level if folder not in ignored]

    def _visit(self, folder: str, *, is_top: bool) -> list[str]:
        """Returns the folders to visit next."""
        try:
            with os.scandir(self._root / folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            return []
        if not is_top and any(name in entries for name in _FOREIGN):
            return []
        if folder and (IGNORE_FILE in entries or SPARE_FILE in entries):
            self._note_ledger(folder)
        below = []
        for name, entry in sorted(entries.items()):
            path = f"{folder}/{name}" if folder else name
            if name.startswith(".") or name == "node_modules" or path in self._skipped:
                continue
            if entry.is_dir(follow_symlinks=False):
                below.append(path)
            elif name.lower().endswith(_MARKDOWN) and entry.is_file(follow_symlinks=False):
                self._note_page(path)
        return below

    def _note_ledger(self, folder: str) -> None:
        try:
            ledger = read_ledger(self._root, folder)
        except OSError:
            return
        if ledger.is_blanket:
            self._skipped |= {f"{folder}/{name}" for name in REBUILT_FOLDERS}
        if ledger.digests and not ledger.is_copy:
            self.ledgers[folder] = ledger
        # This spares a visit to the folder of each of 10,000 runs.
        self._skipped.update(ledger.digests, (file.rpartition("/")[0] for file in ledger.digests))

    def _note_page(self, file: str) -> None:
        data = page_bytes(self._root / file)
        marker = marker_of(data)
        if marker and marker.path in (file, None):
            self.pages[file] = marker
        elif regions := filled_regions(data):
            self.regions[file] = regions


def page_bytes(path: Path) -> bytes:
    """Nothing for a file that cannot be read, which then proves nothing."""
    try:
        return path.read_bytes() if path.stat().st_size <= 16 * limits.PAGE_BYTES else b""
    except OSError:
        return b""
