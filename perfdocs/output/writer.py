"""Writing a render into the project: only what changed, and only over what is ours."""

import shutil
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from perfdocs.output.cache import RenderCache, Survey, on_disk, render_lock
from perfdocs.output.making import make_changed
from perfdocs.output.manifest import content_digest, manifest_folder
from perfdocs.output.marker import plain_lines
from perfdocs.output.outdated import left_behind, lost_results
from perfdocs.output.ownership import OurFiles, listed, refusal
from perfdocs.output.regions import replaces_own_text
from perfdocs.output.render import Render
from perfdocs.util.files import page_bytes, write_if_changed
from perfdocs.util.findings import Finding, PerfdocsError, warning


@dataclass
class Written:
    files: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    charts_drawn: int = 0
    warnings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Overlay:
    """How a site differs from the project's folder. All paths are from the project's root."""

    # The folder that holds `files`.
    root: Path
    files: list[str]
    # Our own files in the project that this render lacks.
    hidden: tuple[str, ...] = ()
    # A person's files at paths that the render needs. They are not among `files`.
    blocked: tuple[str, ...] = ()


def write_pages(render: Render, survey: Survey, *, force: bool = False) -> Written:
    """`force` replaces a person's file at a path that we need, and empties pages that have no results."""
    return _Writer(render, *survey()).write(force)


def write_overlay(render: Render, name: str) -> Overlay:
    """Renders into a scratch folder, for a preview or an earlier release."""
    project = render.project
    root = project.scratch("overlay") / name
    with render_lock(project, root):
        cache = RenderCache(project, root)
        made, regions = make_changed(render, cache), render.regions()
        for file, data in (made.fresh | regions).items():
            write_if_changed(root / file, data)
        current = made.files()
        for file in cache.files() - current.keys() - regions.keys():
            (root / file).unlink(missing_ok=True)
        cache.save(made.names, current)
    in_project, ours = on_disk(project)
    unsure = (
        file for file in set(current).difference(*in_project.untouched.values()) if not ours.is_old(file)
    )
    theirs = {file for file in unsure if not ours.may_write(file, (root / file).read_bytes())}
    hidden = (*ours.removable(current), *(ours.old_files | ours.old_pages) - current.keys())
    files = [file for file in [*current, *regions] if file not in theirs]
    return Overlay(root, files, hidden, tuple(sorted(theirs - set(render.renderer.paths.assets))))


class _Writer:
    def __init__(self, render: Render, cache: RenderCache, ours: OurFiles) -> None:
        self._render, self._project, self._root = render, render.project, render.project.root
        self._cache, self._ours, self._written = cache, ours, Written()

    def write(self, force: bool) -> Written:
        # All is made and judged before anything is written, so that an error leaves the old pages whole.
        made = make_changed(self._render, self._cache)
        current, fresh = made.files(), made.fresh
        regions, ours, written = self._render.regions(), self._ours, self._written
        if not force and (lost := lost_results(self._render, ours, fresh | regions, current)):
            raise PerfdocsError.of(lost)
        spare = sorted(ours.old_files - current.keys())
        unproven = self._claim(current, fresh, force) + spare
        manifests = self._manifests(current, fresh)
        written.removed = ours.removable(current) + spare
        if unproven:
            message = f"Replaced {listed(unproven)}. What was there is kept in {self._copied(unproven)}/."
            written.warnings.append(warning("replaced", message))
        self._keep_regions(regions)
        self._announce(manifests)
        for file in written.removed:
            (self._root / file).unlink(missing_ok=True)
        written.changed = [file for file, data in fresh.items() if self._save(file, data)]
        # A page may be a link into another docs tree, which must stay one.
        written.changed += [
            file for file, data in regions.items() if write_if_changed((self._root / file).resolve(), data)
        ]
        self._close(manifests)
        self._cache.save(made.names, current)
        written.files, written.charts_drawn = [*current, *regions], made.charts_drawn
        written.warnings += [
            replace(one, severity="warning") for one in left_behind(self._render, ours, current)
        ]
        return written

    def _claim(self, current: dict[str, None], fresh: dict[str, bytes], force: bool) -> list[str]:
        """Returns the files to replace that may hold a person's work. Their own assets drop out."""
        unproven = [file for file, data in fresh.items() if not self._ours.may_write(file, data)]
        theirs = [file for file in unproven if not self._ours.is_old(file)]
        for file in (file for file in self._render.renderer.paths.assets if file in theirs):
            del current[file], fresh[file]
            message = (
                "perfdocs did not write this file, so the site uses it in place of the built-in one. "
                "Delete it to get that back, or move it to templates/."
            )
            self._written.warnings.append(warning("own-asset", message, file))
        if not force and (theirs := [file for file in theirs if file in fresh]):
            raise refusal(theirs)
        return [file for file in unproven if file in fresh]

    def _keep_regions(self, regions: dict[str, bytes]) -> None:
        for file, filled in regions.items():
            if replaces_own_text(page_bytes(self._root / file), filled, file):
                # The page behind a link is what changes.
                copy = f"{self._copied([file], follow_links=True)}/{file}"
                message = (
                    "Replaced text between the markers that perfdocs cannot show to be its own. The old page "
                    f"is kept in {copy}. Move any words of yours from there to outside the markers."
                )
                self._written.warnings.append(warning("replaced", message, file))

    def _copied(self, files: list[str], *, follow_links: bool = False) -> str:
        """Returns the folder of the copies."""
        stamp = time.strftime("%Y%m%d-%H%M%S-")
        folder = Path(tempfile.mkdtemp(prefix=stamp, dir=self._project.scratch("replaced")))
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self._root / file, folder / file, follow_symlinks=follow_links)
        return self._project.shown(folder)

    def _manifests(self, current: dict[str, None], fresh: dict[str, bytes]) -> dict[str, dict[str, str]]:
        """For each manifest's folder, the digests of its files after this render."""
        manifests, output = defaultdict[str, dict[str, str]](dict), self._project.settings.output
        for folder, manifest in self._ours.manifests.items():
            manifests[folder] = {
                file: one for file, one in manifest.digests.items() if file in current and " " not in one
            }
        for file in set(current).difference(*manifests.values()).union(fresh):
            if own := manifest_folder(output, file):
                data = fresh[file] if file in fresh else (self._root / file).read_bytes()
                manifests[own][file] = content_digest(data)
        return {folder: digests for folder, digests in manifests.items() if digests}

    def _announce(self, manifests: dict[str, dict[str, str]]) -> None:
        """Lists each file both as it is and as it will be, so that a killed render disowns none."""
        for folder, digests in manifests.items():
            old = (manifest := self._ours.manifest(folder)).digests
            if digests != old and (
                new := {file: one for file, one in digests.items() if one not in old.get(file, "")}
            ):
                both = {file: f"{old.get(file, '')} {one}".strip() for file, one in new.items()}
                manifest.save(self._root, old | both)

    def _save(self, file: str, data: bytes) -> bool:
        # git may have checked a page out with other line ends.
        is_same = file.endswith(".md") and plain_lines(page_bytes(self._root / file)) == plain_lines(data)
        return not is_same and write_if_changed(self._root / file, data)

    def _close(self, manifests: dict[str, dict[str, str]]) -> None:
        for folder, manifest in self._ours.manifests.items():
            manifest.save(self._root, manifests.get(folder, {}))
        emptied = {Path(file).parent for file in self._written.removed}
        for path in emptied | set(map(Path, self._ours.manifests.keys() - manifests.keys())):
            with suppress(OSError):
                for parent in [path, *path.parents][:-2]:
                    (self._root / parent).rmdir()
