"""The manifests of charts, downloads and evidence: .gitignore files, with a digest for each name."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from perfdocs.output.marker import GENERATED_MARK
from perfdocs.output.upgrade import is_old_ignore_file
from perfdocs.pages.paths import ASSETS
from perfdocs.util.files import write_if_changed

# The second holds the manifest where the first is a person's. git then ignores nothing on our account.
MANIFEST_FILES = (".gitignore", ".perfdocs-files")
_OPENING = f"# {GENERATED_MARK} Its own files, each below its digest, in "
_ENTRY = re.compile(r"^# ([0-9a-f ]+)\n/((?:\w[\w.+-]*/)*\w[\w.+-]*)$", re.MULTILINE)


def plain_ends(data: bytes) -> bytes:
    """git may change line ends, in a project that commits these files."""
    return data.replace(b"\r\n", b"\n") if b"\r" in data else data


def content_digest(data: bytes) -> str:
    return hashlib.sha256(plain_ends(data)).hexdigest()[:16]


def manifest_folder(output: str, file: str) -> str | None:
    """Whose manifest lists this file, if any does. One list of 40,000 names would slow git down."""
    parts = file[len(output) + 1 :].split("/", 2) if file.startswith(f"{output}/") else [""]
    if len(parts) == 3 and parts[0] in ("evidence", "charts", "downloads"):
        return f"{output}/{parts[0]}/{parts[1]}"
    if len(parts) == 2 and parts[0] in ("models", "trends"):
        return f"{output}/{parts[0]}"
    return output if parts[0] in ASSETS else None


@dataclass
class Manifest:
    """That of one folder. All paths are from the project's root."""

    folder: str
    # During a render a file has two, with a space between: as it was and as it will be.
    digests: dict[str, str] = field(default_factory=dict)
    # Whether it was written for another folder, and copied or moved here.
    is_copy: bool = False
    # Those of MANIFEST_FILES that a person wrote or edited.
    taken: list[str] = field(default_factory=list)

    def lists(self, file: str, data: bytes) -> bool:
        return content_digest(data) in self.digests.get(file, "").split()

    def save(self, root: Path, digests: dict[str, str]) -> None:
        """A manifest of nothing is removed."""
        free = [root / self.folder / name for name in MANIFEST_FILES if name not in self.taken]
        if digests and free:
            names = {file[len(self.folder) + 1 :]: digests[file] for file in sorted(digests)}
            path = free.pop(0)
            if _read(path) != (text := _text(self.folder, path.name, names)):
                write_if_changed(path, text)
        for path in free:
            path.unlink(missing_ok=True)


def read_manifest(root: Path, folder: str) -> Manifest:
    manifest = Manifest(folder)
    for name in MANIFEST_FILES:
        if (text := _read(root / folder / name)) is None or is_old_ignore_file(text):
            continue
        own = None
        if opening := re.search(f"^{re.escape(_OPENING)}(.+)", text, re.MULTILINE):
            stated, names = unquote(opening[1]), {file: digests for digests, file in _ENTRY.findall(text)}
            manifest.digests |= {f"{folder}/{file}": digests for file, digests in names.items()}
            manifest.is_copy, own = stated != folder, _text(stated, name, names)
        if text != own:
            manifest.taken.append(name)
    return manifest


def _read(path: Path) -> str | None:
    try:
        return path.read_text("utf-8-sig", "replace").rstrip() + "\n"
    except OSError:
        return None


def _text(folder: str, name: str, digests: dict[str, str]) -> str:
    entries = "".join(f"# {digest}\n/{file}\n" for file, digest in digests.items())
    return f"{_OPENING}{quote(folder)}\n/{name}\n{entries}"
