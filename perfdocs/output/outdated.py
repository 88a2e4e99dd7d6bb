"""Comparing the pages on disk with what a render would write. Nothing is written."""

import re
from collections.abc import Container, Iterator, Mapping
from difflib import unified_diff

from perfdocs.output.making import bytes_of
from perfdocs.output.marker import has_same_content, marker_of, plain_lines
from perfdocs.output.ownership import OurFiles, in_the_way, listed
from perfdocs.output.regions import is_seal
from perfdocs.output.render import Render
from perfdocs.project.locate import SETTINGS_FILE
from perfdocs.results.released import release_advice
from perfdocs.util.files import page_bytes
from perfdocs.util.findings import Finding, error
from perfdocs.util.git import Git


class PageReview:
    def __init__(self, render: Render) -> None:
        self._root, self._ours, self._regions = (
            render.project.root,
            OurFiles(render.project),
            render.regions(),
        )
        made = render.made(
            (one for one in render.all.lazy_files() if one.is_committed),
            lambda files: {at: bytes_of(at, files[at], render.project) for at in files if at.endswith(".md")},
        )
        pages = {file: page for files in made for file, page in files.items()}
        wanted = pages | self._regions
        produced, found = {*pages, *render.all.rebuilt_pages()}, self._ours.pages
        self._obsolete = [file for file in found if file not in produced and found[file].is_pristine]
        heads = (page.head for page in render.all.pages if page.head)
        self._stale = next((head.release for head in heads if any(row.stale for row in head.rows)), None)
        self._lost = lost_results(render, self._ours, wanted)
        self._left = list(left_behind(render, self._ours, produced))
        wanted |= dict.fromkeys(self._obsolete, b"")
        # For each page or region that a render would change, add or remove.
        self.diffs = {file: diff for file, data in wanted.items() if (diff := self._diff(file, data))}

    def obstacles(self) -> list[Finding]:
        """What a plain render would not mend."""
        blocked = [self._finding(file) for file in self.diffs if self._is_theirs(file)]
        return [*filter(None, [self._lost]), *blocked, *self._left]

    def findings(self, *, only_tracked: bool) -> Iterator[Finding]:
        """A project that keeps no rendered page has none to be out of date."""
        if self._lost:
            yield self._lost
            return
        git, left = Git(self._root), [str(finding.file) for finding in self._left]
        present = {file for file in self.diffs if (self._root / file).is_file()}
        kept = {*self._ours.pages, *self._regions, *present}
        ignored = git.ignored(sorted({*kept, *self.diffs, *left}))
        kept = kept & git.tracked(".") if only_tracked else kept - ignored
        kept |= set(self._obsolete) - ignored
        for file in self.diffs:
            if file in kept or (file not in present | ignored and kept - self._regions.keys()):
                yield self._finding(file)
        yield from (finding for finding in self._left if finding.file not in ignored)

    def _diff(self, file: str, wanted: bytes) -> str:
        data = page_bytes(self._root / file)
        if file in self._ours.old_pages and has_same_content(data, wanted, file):
            return ""
        lines = unified_diff(plain_lines(data), plain_lines(wanted), f"a/{file}", f"b/{file}", lineterm="")
        return "".join(f"{line}\n" for line in lines)

    def _is_theirs(self, file: str) -> bool:
        if file in self._regions or file in self._ours.old_pages or not (self._root / file).exists():
            return False
        marker = marker_of(page_bytes(self._root / file), file)
        return marker is None or not marker.is_pristine

    def _finding(self, file: str) -> Finding:
        if self._is_theirs(file):
            return error("outdated-page", in_the_way(file), file)
        state = "out of date" if (self._root / file).exists() else "missing"
        message = f"The page is {state}. Run 'perfdocs render' and commit it."
        if self._stale and re.search(r"^\+.* is stale, as ", self.diffs[file], re.M):
            remedy = "Otherwise run its recipe again, or run 'perfdocs render' and commit the page."
            message = f"A row of the page has gone stale. {release_advice(self._stale)} {remedy}"
        if file in self._obsolete:
            message = "Nothing produces this page any more. Run 'perfdocs render' to remove it, and commit."
        return error("outdated-page", message, file)


# What the built-in templates say on a page without results.
_EMPTY = b"No version has a passing result"


def left_behind(render: Render, ours: OurFiles, produced: Container[str]) -> Iterator[Finding]:
    """Those that a render may not remove, so that a person must decide."""
    for file, marker in ours.pages.items():
        if file not in produced and not marker.is_pristine:
            cause = (
                "its marker is too old to show who wrote it"
                if file in ours.old_pages
                else "it has been edited"
            )
            message = (
                f"Nothing produces this page any more, and perfdocs leaves it because {cause}. "
                "Delete the page, or delete its 'Generated by perfdocs' line to keep it as your own."
            )
            yield error("left-behind", message, file)
    root = render.project.root
    wanted = (one for page in render.all.pages for one in page.settings.regions(page.name))
    filled = {((root / file).resolve(), region) for region, file in wanted}
    for file, regions in ours.regions.items():
        for name, line in regions:
            if ((root / file).resolve(), name) not in filled:
                message = (
                    f"No page fills the region '{name}' any more, so its figures are not kept true. Delete "
                    f"the region, delete its two markers to keep the text, or set 'into' in {SETTINGS_FILE}."
                )
                yield error("left-behind", message, file, line)


def lost_results(
    render: Render, ours: OurFiles, wanted: Mapping[str, bytes], needed: Container[str] = ()
) -> Finding | None:
    """`wanted` holds the bytes of the pages, and of the files with regions, that a render made anew."""
    if render.has_results:
        return None
    root, emptied = render.project.root, []
    for file in sorted({*ours.pages, *ours.regions}):
        marker, new = ours.pages.get(file), wanted.get(file, b"")
        is_changed = file in wanted or (marker is not None and marker.is_pristine and file not in needed)
        is_index = marker is not None and file.endswith("/index.md")
        if is_changed and not is_index and _loses(page_bytes(root / file), new, file):
            emptied.append(file)
    if not emptied:
        return None
    message = (
        f"The folder is missing or holds no result, so a render would empty {listed(emptied)}. "
        "Restore the results, and see that git does not ignore them. "
        "To empty the pages, run 'perfdocs render --force'."
    )
    return error("results-missing", message, render.project.settings.results)


def _loses(old: bytes, new: bytes, file: str) -> bool:
    """Whether a figure would go. A template may put one on any line, so any digit outside a title counts."""
    if _EMPTY in old and old.count(_EMPTY) >= new.count(_EMPTY):
        return False
    marker = marker_of(old, file)
    lost = set(marker.content if marker else plain_lines(old)) - set(plain_lines(new))
    return any(re.search(r"\d", line) for line in lost if not line.startswith("# ") and not is_seal(line))
