"""Notes in a file that is never read, which would leave a withdrawn run on its page."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from perfdocs.project.project import Project
from perfdocs.results.notes import NOTES_FILE
from perfdocs.util import limits
from perfdocs.util.files import read_text
from perfdocs.util.findings import Finding, PerfdocsError, error

_NAME = re.compile(r"notes?(?:\.(?:ya?ml|json|txt))*|[^.].*\.ya?ml", re.I)
# A person's own YAML file may lie there, so it takes a withdrawal or a result's id to show notes.
_NOTE = re.compile(r"""^[^#\n]{0,200}?(?<![\w-])(?:withdrawn|[0-9a-f]{12}(?:-\d+)?)["']? ?:""", re.M)


def stray_notes(project: Project) -> Iterator[Finding]:
    # By inode, since the right file may be spelled in another case, or be a link to a shared one.
    read = {path.stat().st_ino for path in project.results.glob(f"*/{NOTES_FILE}") if path.is_file()}
    for path in _candidates(project):
        if path.is_file() and path.stat().st_ino not in read and _holds_notes(path):
            parts = path.relative_to(project.results).parts if path.is_relative_to(project.results) else ()
            right = project.results / (parts[0] if len(parts) > 1 else "RELEASE") / NOTES_FILE
            message = f"perfdocs does not read notes from this file. Move them to {project.shown(right)}."
            yield error("stray-notes", message, project.shown(path))


def _candidates(project: Project) -> Iterator[Path]:
    yield from project.root.glob("notes.y*ml")
    for folder, below, names in os.walk(project.results):
        below[:] = sorted(name for name in below if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(filter(_NAME.fullmatch, names)))


def _holds_notes(path: Path) -> bool:
    try:
        return _NOTE.search(read_text(path, limits.YAML_BYTES)) is not None
    except PerfdocsError:
        return False
