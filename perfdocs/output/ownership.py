"""Whose a file is. perfdocs changes, deletes, hides or ignores only what it can show to be its own.

A page that a project commits shows that by its marker, and any other file by its folder's manifest.
"""

import os
from collections.abc import Container, Iterable
from functools import cached_property

from perfdocs.output.manifest import MANIFEST_FILES, Manifest, manifest_folder, plain_ends, read_manifest
from perfdocs.output.marker import Marker, has_same_content, marker_of
from perfdocs.output.regions import filled_regions
from perfdocs.output.upgrade import old_pages, old_rebuilt_files
from perfdocs.project.locate import SETTINGS_FILE
from perfdocs.project.project import Project
from perfdocs.util.files import page_bytes
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.git import Git

_MARKDOWN = (".md", ".mdx", ".markdown", ".mdown", ".mkd")
# A folder that holds one of these is another project, another repository or a Python environment.
_FOREIGN = (SETTINGS_FILE, ".git", "pyvenv.cfg")


class OurFiles:
    """What renders have left anywhere in a project. All paths are from its root."""

    def __init__(self, project: Project, earlier_outputs: Iterable[str] = ()) -> None:
        self._root, self._output = project.root, project.settings.output
        # Not copies, whose marker states another path, and not the pages that a manifest lists.
        self.pages: dict[str, Marker] = {}
        # For each file, the name and first line of its filled regions.
        self.regions: dict[str, list[tuple[str, int]]] = {}
        self.manifests: dict[str, Manifest] = {}
        self.old_files = old_rebuilt_files(self._root, self._output)
        self._skipped = {project.settings.results, "site", *self.old_files}
        # An output folder is searched even if it is hidden or ignored.
        for output in dict.fromkeys([self._output, *earlier_outputs]):
            self._walk(output, None)
            self._skipped |= {output, project.shown((self._root / output).resolve())}
        self._walk("", Git(self._root))

    @cached_property
    def old_pages(self) -> set[str]:
        return old_pages(self._root, (file for file, marker in self.pages.items() if not marker.is_pristine))

    def manifest(self, folder: str) -> Manifest:
        if folder not in self.manifests:
            self.manifests[folder] = read_manifest(self._root, folder)
        return self.manifests[folder]

    def may_write(self, file: str, wanted: bytes) -> bool:
        """Whether writing `wanted` there loses nothing."""
        if not os.path.lexists(path := self._root / file):
            return True
        data, is_page = path.read_bytes() if path.exists() else b"", file.endswith(".md")
        if plain_ends(data) == plain_ends(wanted) or (is_page and has_same_content(data, wanted, file)):
            return True
        marker, folder = marker_of(data, file) if is_page else None, manifest_folder(self._output, file)
        is_unedited = (marker and marker.is_pristine) or (folder and self.manifest(folder).lists(file, data))
        return bool(is_unedited) and not path.is_symlink()

    def is_old(self, file: str) -> bool:
        return file in self.old_files or file in self.old_pages

    def removable(self, needed: Container[str]) -> list[str]:
        """Our unedited files that are not needed."""
        files = {file for file, marker in self.pages.items() if marker.is_pristine and file not in needed}
        for manifest in (one for one in self.manifests.values() if not one.is_copy):
            spare = ((file, self._root / file) for file in manifest.digests if file not in needed)
            files |= {
                file for file, at in spare if not at.is_symlink() and manifest.lists(file, page_bytes(at))
            }
        return sorted(files)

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
        if folder and not entries.keys().isdisjoint(MANIFEST_FILES):
            manifest = read_manifest(self._root, folder)
            if manifest.digests and not manifest.is_copy:
                self.manifests[folder] = manifest
            # This spares a visit to the folder of each of 10,000 runs.
            self._skipped.update(manifest.digests, (file.rpartition("/")[0] for file in manifest.digests))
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

    def _note_page(self, file: str) -> None:
        data = page_bytes(self._root / file)
        if (marker := marker_of(data, file)) and marker.path == file:
            self.pages[file] = marker
        elif regions := filled_regions(data):
            self.regions[file] = regions


def own_index(project: Project) -> str | None:
    """A person's index.md or README.md in the output folder, which stands in for our index."""
    for name in ("index.md", "README.md"):
        if (path := project.root / (file := f"{project.settings.output}/{name}")).is_file():
            marker = marker_of(page_bytes(path), file)
            # Our index may have moved here with its folder. A copy of any other page is theirs.
            if not (marker and marker.path.endswith(f"/{name}")):
                return file
    return None


def in_the_way(file: str) -> str:
    """Why a render does not replace this file, and the ways out."""
    keep = "move it to another name"
    if file.endswith("/index.md"):
        keep = "delete its 'Generated by perfdocs' line, which makes it your own index"
    return (
        "perfdocs did not write this file, or it has been edited since, and a render needs its path. "
        f"To keep it, {keep}. To replace it, as after a merge conflict, run 'perfdocs render --force', "
        "which keeps a copy."
    )


def refusal(files: list[str]) -> PerfdocsError:
    first, *others = files
    also = f" The same holds for {listed(others)}." if others else ""
    return PerfdocsError(in_the_way(first) + also, first, code="in-the-way")


def listed(files: Iterable[str]) -> str:
    names = list(files)
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
