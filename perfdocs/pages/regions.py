"""Filling marked regions of a hand-written page, and leaving every other byte as it is."""

import re

from perfdocs.util.files import wide_encoding
from perfdocs.util.findings import PerfdocsError, suggest

_MARKER = re.compile(
    rb"(?:\xef\xbb\xbf)? {0,3}(?:\[//\]: # \(|<!-- ?|\{/\* ?)"
    rb"perfdocs:(begin|end)(?: ([\w.-]{1,100}+))? ?(?:\)|-->|\*/\})\s*"
)
_FENCE = re.compile(rb" {0,3}(`{3,}|~{3,})")


def fill_regions(page: bytes, contents: dict[str, str], file: str) -> bytes:
    if wide_encoding(page):
        raise PerfdocsError("A page with marked regions must be UTF-8. Save it as that.", file)
    pieces: list[bytes] = []
    missing, fence = set(contents), b""
    opened: tuple[str, int, bytes] | None = None
    for number, line in enumerate(page.splitlines(keepends=True), 1):
        # A marker in a code block is an example.
        if not opened and (ticks := _FENCE.match(line)):
            fence = ticks[1] if not fence else b"" if ticks[1].startswith(fence) else fence
        marker = None if fence else _MARKER.fullmatch(line)
        if marker and marker[1] == b"begin":
            name = (marker[2] or b"").decode()
            if opened:
                raise _unclosed(opened[1], file)
            if name not in contents:
                message = f"No page of perfdocs.yml has the name '{name}' and this file as 'into'."
                raise PerfdocsError(f"{message} {suggest(name, contents)}", file, number, "region")
            opened = (name, number, b"\r\n" if line.endswith(b"\r\n") else b"\n")
            missing.discard(name)
            pieces.append(line)
        elif marker and not opened:
            message = "This region ends without beginning. Add its first marker."
            raise PerfdocsError(message, file, number, "region")
        elif marker and opened:
            pieces += [f"\n{contents[opened[0]].strip()}\n\n".encode().replace(b"\n", opened[2]), line]
            opened = None
        elif not opened:
            pieces.append(line)
    if opened:
        raise _unclosed(opened[1], file)
    for name in sorted(missing):
        lines = f"'[//]: # (perfdocs:begin {name})' and '[//]: # (perfdocs:end)'"
        raise PerfdocsError(f"The page has no region for '{name}'. Add {lines}.", file, code="region")
    return b"".join(pieces)


def _unclosed(line: int, file: str) -> PerfdocsError:
    return PerfdocsError("This region never ends. Add '[//]: # (perfdocs:end)'.", file, line, "region")
