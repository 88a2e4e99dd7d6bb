"""Replacing the secrets in a text, or in JSON-like data. All else stays as it was written."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from perfdocs.util.secrets import assignments, forms
from perfdocs.util.secrets.escapes import DOUBLE_QUOTES, Unescaped, readings
from perfdocs.util.secrets.known import secret_values
from perfdocs.util.secrets.names import REDACTED, is_secret_value, suspicion

# A text with none of these, in lower case, holds no secret that shows by its name or form.
HINTS = (*assignments.HINTS, *forms.HINTS)
_CACHED_CHARACTERS = 2_000
_SAME_DIGITS = bytes.maketrans(b"023456789", b"111111111")
# This hint holds digits, so a text with it cannot be judged with its digits masked.
_WITH_DIGITS = "ya29"


def _found_in(text: str) -> Iterator[tuple[int, int, bool]]:
    lower = text.lower()
    if any(hint in lower for hint in assignments.HINTS):
        yield from assignments.by_name(text)
    yield from ((start, end, False) for start, end in forms.by_form(text))


@lru_cache(maxsize=4096)
def _is_harmless(masked: bytes) -> bool:
    return next(_found_in(masked.decode(errors="surrogatepass")), None) is None


def _surely_harmless(text: str) -> bool:
    """Step lines differ only in their digits, so one of them is examined for all."""
    is_cached = len(text) < _CACHED_CHARACTERS and _WITH_DIGITS not in text
    return is_cached and _is_harmless(text.encode(errors="surrogatepass").translate(_SAME_DIGITS))


class Scrubber:
    def __init__(self, known: Iterable[str] | None = None) -> None:
        self.known = secret_values() if known is None else list(known)

    def _known_in(self, text: str) -> Iterator[tuple[int, int]]:
        if not text.isascii():
            text = re.sub(f"[{DOUBLE_QUOTES}]", '"', text)
        for value in self.known:
            for spelling in (value, value.replace(" ", "+")) if " " in value else (value,):
                if spelling in text:
                    yield from (found.span() for found in re.finditer(re.escape(spelling), text))

    def _edits(self, reading: Unescaped) -> Iterator[tuple[int, int, str]]:
        text = reading.text
        for span in self._known_in(text):
            yield *reading.written_span(*span), REDACTED
        for start, end, needs_quotes in () if _surely_harmless(text) else _found_in(text):
            quote = ""
            if needs_quotes:
                at = text[max(0, start - 200) : start].rstrip(" :")[-1]
                quote = "\\" * (2 ** DOUBLE_QUOTES.index(at) - 1) + '"'
            yield *reading.written_span(start, end), f"{quote}{REDACTED}{quote}"

    def text(self, text: str, after: str = "") -> str:
        """`after` is what stood before the text, and may name its secret."""
        whole = after + text
        edits = [edit for reading in readings(whole) for edit in self._edits(reading)]
        if "\\" in whole:
            # A backslash of the secret's own is no escape, and in JSON it is doubled.
            for value in (one for one in self.known if "\\" in one):
                for spelling in (value, value.replace("\\", "\\\\").replace('"', '\\"')):
                    edits += [(*found.span(), REDACTED) for found in re.finditer(re.escape(spelling), whole)]
        pieces, done = list[str](), len(after)
        for start, end, stand_in in sorted(edits, key=lambda edit: (edit[0], -len(edit[2]))):
            if end > done:
                pieces += [whole[done:start], stand_in] if start >= done or not pieces else []
                done = end
        return "".join([*pieces, whole[done:]])

    def data(self, value: Any, name: str = "") -> Any:
        if isinstance(value, Mapping):
            return {key: self.data(item, str(key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return self._items(list(value), name)
        if not isinstance(value, str | int | float) or isinstance(value, bool):
            return value
        if is_secret_value(suspicion(name), str(value)):
            return REDACTED
        return self.text(value) if isinstance(value, str) else value

    def _items(self, items: list[Any], name: str) -> list[Any]:
        """A list may be a command, whose earlier words tell that a later one is secret."""
        scrubbed = [self.data(item, name) for item in items]
        for index, item in enumerate(items):
            flag = items[index - 1] if index else None
            if not isinstance(item, str | int) or not isinstance(flag, str) or scrubbed[index] != item:
                continue
            if re.fullmatch(r"--?[\w.-]+", flag) and not str(item).startswith("--"):
                scrubbed[index] = self.data(item, flag)
            word = str(item).replace(" ", "_")
            earlier = " ".join(str(one)[:100] for one in items[max(0, index - 12) : index])
            if word == str(item) or flag in ("-p", "-u"):
                scrubbed[index] = scrubbed[index] if self.text(word, f"{earlier} ") == word else REDACTED
        return scrubbed


def redact(text: str) -> str:
    return Scrubber().text(text)


def redact_data(value: Any) -> Any:
    """JSON-like data with the same shape and no secret."""
    return Scrubber().data(value)


def is_secret(name: str, value: Any) -> bool:
    return bool(Scrubber().data(value, name) != value)
