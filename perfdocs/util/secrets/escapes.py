"""A text with its colours and escapes undone, and the way back to the text as it was written."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

# A double quote as it stands in no string, in a string, in a string in a string, and deeper or in a URL.
DOUBLE_QUOTES = '"\ue001\ue002\ue003'
QUOTES = f"'{DOUBLE_QUOTES}"

_ESCAPE = (
    r"(?P<colour>(?:\x1b|\\++(?:u001[bB]|x1[bB]|033|e))(?:\[[0-9;?]{0,40}+[A-Za-z]|\(B)"
    r"|%1[bB]%5[bB](?:[0-9]|%3[bB]){0,40}+m)"
    r"|(?P<slashes>\\++)(?:u(?P<wide>[0-9a-fA-F]{4})|x(?P<byte>[0-9a-fA-F]{2})|(?P<letter>.?))"
)
_URL_ESCAPE = r"%(?:25){0,3}(?P<percent>[0-9a-fA-F]{2})|&(?P<entity>amp|quot);"
_LETTERS = {"n": "\n", "r": "\n", "t": "\t"}


def _meaning(escape: re.Match[str]) -> str:
    kind = escape.lastgroup or ""
    text = escape[kind]
    if kind == "colour":
        return ""
    if text == '"':
        # Each level of quoting doubles the backslashes and adds one.
        count = len(escape["slashes"])
        return DOUBLE_QUOTES[min(3, (count ^ (count + 1)).bit_length() - 1)]
    if kind == "letter":
        return _LETTERS.get(text, text)
    character = {"amp": "&", "quot": '"'}.get(text) or chr(int(text, 16))
    return DOUBLE_QUOTES[3] if character == '"' else character


class Unescaped:
    def __init__(self, written: str, escape: str | None) -> None:
        self._written, self._escape = written, escape
        self.text = re.sub(escape, _meaning, written) if escape else written

    @cached_property
    def _escapes(self) -> list[tuple[int, int, int, int]]:
        """For each, its start and end here, and its start and end as written."""
        found, shift = [(0, 0, 0, 0)], 0
        for escape in re.finditer(self._escape, self._written) if self._escape else ():
            start, size = escape.start() - shift, len(_meaning(escape))
            found.append((start, start + size, *escape.span()))
            shift += len(escape[0]) - size
        return found

    def _character(self, index: int) -> tuple[int, int]:
        last = bisect_right(self._escapes, index, key=lambda escape: escape[0]) - 1
        _, end, written_start, written_end = self._escapes[last]
        if index < end:
            return written_start, written_end
        return written_end + index - end, written_end + index - end + 1

    def written_span(self, start: int, end: int) -> tuple[int, int]:
        """It never cuts an escape in two, so JSON stays JSON."""
        return self._character(start)[0], self._character(end - 1)[1]


def readings(text: str) -> Iterator[Unescaped]:
    """With and without URL-decoding, since a decoded & or blank would end a secret early."""
    yield Unescaped(text, _ESCAPE if "\\" in text or "\x1b" in text else None)
    if ("%" in text or "&" in text) and re.search(_URL_ESCAPE, text):
        yield Unescaped(text, f"{_ESCAPE}|{_URL_ESCAPE}")
