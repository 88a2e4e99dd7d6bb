"""The comment by which a filled region shows, on any machine, that nobody has written in it."""

import re

from perfdocs.pages.marker import plain_lines
from perfdocs.util.files import digest

_WORDS = "Filled by perfdocs. Write your own text outside the markers. Digest: "
_SEAL = re.compile(rf"(?:<!-- |\{{/\* |\[//\]: # \(){re.escape(_WORDS)}(\w+)(?: -->| \*/\}}|\))")


def is_seal(line: str) -> bool:
    return _SEAL.fullmatch(line) is not None


def content_of(region: bytes) -> str:
    """Without the seal, and without what git and editors change unasked."""
    return "\n".join(line for line in plain_lines(region) if not is_seal(line)).strip("\n")


def sealed(region: bytes, marker: bytes) -> bytes:
    """The seal is a comment of the same kind as the region's marker, which the page's own tool accepts."""
    if not (content := content_of(region)):
        return region
    form = "{/* %s */}" if b"{/*" in marker else "<!-- %s -->" if b"<!--" in marker else "[//]: # (%s)"
    return f"{form % (_WORDS + digest(content))}\n".encode() + region


def is_ours(region: bytes) -> bool:
    """Whether replacing it loses nothing of a person's."""
    content, seals = content_of(region), filter(None, map(_SEAL.fullmatch, plain_lines(region)))
    return not content or any(seal[1] == digest(content) for seal in seals)
