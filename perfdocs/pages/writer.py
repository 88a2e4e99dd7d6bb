"""Writing a render to disk: only what changed, and never over a page that a person wrote."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import unified_diff
from pathlib import Path
from typing import Any

from filelock import FileLock

from perfdocs.pages.charts import Chart
from perfdocs.pages.output import Content, Files, is_generated, renderer_version
from perfdocs.pages.renderer import Renderer
from perfdocs.project.project import Project
from perfdocs.util.files import digest, unreadable, write_if_changed
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.parallel import parallel_map


@dataclass
class Written:
    files: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    charts_drawn: int = 0


def generated_pages(project: Project, root: Path) -> Iterator[str]:
    """The summary and archive pages on disk that perfdocs wrote, on this machine or another."""
    output = root / project.settings.output
    for path in sorted([*output.glob("*.md"), *output.glob("archive/*/*.md")]):
        if path.is_file() and is_generated(path):
            yield path.relative_to(root).as_posix()


def write_pages(renderer: Renderer, root: Path | None = None) -> Written:
    """Into the project, or into another folder laid out like it."""
    project = renderer.project
    name = digest(project.shown(root) if root else "")
    with FileLock(project.scratch("locks") / f"render-{name}.lock"):
        manifest = project.scratch("render") / f"{name}.json"
        return _Writer(project, root or project.root, manifest).write(renderer)


class _Writer:
    """The manifest keeps each unit's key and files, and each file's size, time and chart."""

    def __init__(self, project: Project, root: Path, manifest: Path) -> None:
        self._project, self._root, self._manifest = project, root, manifest
        self._units: dict[str, Any] = {}
        self._stamps: dict[str, Any] = {}
        with suppress(OSError, ValueError, TypeError):
            self._units, self._stamps = json.loads(manifest.read_bytes())
        self._written = Written()

    def write(self, renderer: Renderer) -> Written:
        units: dict[str, Any] = {}
        fresh: Files = {}
        # All is made before anything is written, so that an error leaves the old pages whole.
        for unit in renderer.units():
            key, files = self._units.get(unit.name, ("", []))
            if not (key and key == unit.key and all(map(self._is_untouched, files))):
                made = unit.make()
                files = list(made)
                fresh |= made
            units[unit.name] = (unit.key, files)
        regions = renderer.regions()
        self._refuse_to_overwrite(fresh)
        self._write_files(fresh)
        self._written.changed += [file for file, data in regions.items() if self._write_region(file, data)]
        current = dict.fromkeys(file for _, files in units.values() for file in files)
        unused = filter(self._is_untouched, self._stamps.keys() - current.keys())
        self._remove({*unused, *self._obsolete(current)})
        stamps = {file: self._stamps[file] for file in current}
        write_if_changed(self._manifest, json.dumps([units, stamps]))
        self._written.files = [*current, *regions]
        return self._written

    def _stat(self, file: str) -> list[int] | None:
        try:
            status = os.stat(f"{self._root}/{file}")  # noqa: PTH116 - a Path for each of 40,000 files is slow
        except OSError:
            return None
        return [status.st_size, status.st_mtime_ns]

    def _is_untouched(self, file: str) -> bool:
        return file in self._stamps and self._stamps[file][0] == self._stat(file)

    def _refuse_to_overwrite(self, fresh: Files) -> None:
        for file in fresh:
            path = self._root / file
            is_text = file.endswith((".md", "/.gitignore"))
            if is_text and file not in self._stamps and path.is_file() and not is_generated(path):
                message = (
                    "perfdocs did not write this file, so will not replace it. Move it, or change 'output'."
                )
                raise PerfdocsError(message, file, code="in-the-way")

    def _write_files(self, fresh: Files) -> None:
        charts: dict[str, Chart] = {}
        for file, content in fresh.items():
            if isinstance(content, str | Path):
                self._save(file, _bytes_of(content, self._project))
            elif not (self._is_untouched(file) and self._stamps[file][1] == _chart_key(content)):
                charts[file] = content
        if charts:
            from perfdocs.pages.drawing import draw

            drawn = parallel_map(draw, [*charts.values()])
            for (file, chart), svg in zip(charts.items(), drawn, strict=True):
                self._save(file, svg, _chart_key(chart))
        self._written.charts_drawn = len(charts)

    def _save(self, file: str, data: bytes, chart_key: str = "") -> None:
        if write_if_changed(self._root / file, data):
            self._written.changed.append(file)
        self._stamps[file] = [self._stat(file), chart_key]

    def _write_region(self, file: str, data: bytes) -> bool:
        # A page may be a link into another docs tree, which must stay one.
        return write_if_changed((self._root / file).resolve(), data)

    def _obsolete(self, current: dict[str, None]) -> list[str]:
        return [file for file in generated_pages(self._project, self._root) if file not in current]

    def _remove(self, files: set[str]) -> None:
        for file in sorted(files):
            (self._root / file).unlink(missing_ok=True)
            self._written.removed.append(file)
            with suppress(OSError):
                for folder in Path(file).parents[:-2]:
                    (self._root / folder).rmdir()


def _chart_key(chart: Chart) -> str:
    return digest([repr(chart), renderer_version()])


def _bytes_of(content: Content, project: Project) -> bytes:
    if not isinstance(content, Path):
        return str(content).encode(errors="replace")
    try:
        return content.read_bytes()
    except OSError as problem:
        raise unreadable(problem, project.shown(content)) from None


def outdated_pages(renderer: Renderer) -> dict[str, str]:
    """A diff for each page or region that a render would change, add or remove. Writes nothing."""
    project = renderer.project
    made = (unit.make() for unit in renderer.units() if unit.is_committed)
    pages = {file: page for files in made for file, page in files.items() if file.endswith(".md")}
    wanted = {file: _bytes_of(page, project) for file, page in pages.items()}
    wanted = dict.fromkeys(generated_pages(project, project.root), b"") | wanted | renderer.regions()
    diffs = {}
    for file, data in wanted.items():
        path = project.root / file
        # git may check a page out with other line ends.
        old = path.read_text("utf-8", "replace").splitlines() if path.is_file() else []
        new = data.decode(errors="replace").splitlines()
        if old != new:
            diffs[file] = "\n".join(unified_diff(old, new, f"a/{file}", f"b/{file}", lineterm="")) + "\n"
    return diffs
