"""Replacing secrets and people's names in a text or in JSON-like data. All else stays as it was written."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from perfdocs.util.secrets import assignments, forms
from perfdocs.util.secrets.escapes import DOUBLE_QUOTES, Unescaped, readings
from perfdocs.util.secrets.forms import by_form
from perfdocs.util.secrets.names import REDACTED, Suspicion, is_number, is_secret_value, suspicion

# Messages and notes are scrubbed far from the project that these came from.
_remembered: set[str] = set()


def remember_secrets(environment: Mapping[str, Any]) -> None:
    """From now on, this process removes the environment's secrets wherever they turn up."""
    _remembered.update(_secrets_of(environment))


def secret_values(*environments: Mapping[str, Any]) -> list[str]:
    """Those of the shell, of all that were remembered, and of these environments."""
    return sorted(_remembered.union(*map(_secrets_of, (os.environ, *environments))))


def _secrets_of(environment: Mapping[str, Any]) -> set[str]:
    return {secret for name, value in environment.items() for secret in _secrets_in(name, str(value))}


@lru_cache(maxsize=4096)
def _secrets_in(name: str, value: str) -> tuple[str, ...]:
    if suspicion(name) > Suspicion.FAINT and is_secret_value(suspicion(name), value):
        lines = (line.strip() for line in value.splitlines())
        found = [value.strip(), *(line for line in lines if len(line) >= 16 and not line.startswith("-----"))]
    else:
        # Of a user part, the name alone is no secret.
        parts = (value[start:end] for start, end in by_form(value))
        found = [part.partition(":")[2] or (part if len(part) >= 16 else "") for part in parts]
    found = list(filter(_is_distinct, found))
    return (*found, *(b64encode(one.encode(errors="replace")).decode().rstrip("=") for one in found))


def _is_distinct(value: str) -> bool:
    """A short word or a number also turns up as a name or a figure."""
    if is_number(value):
        return value.isdigit() and len(value) >= 16
    return len(value) >= (8 if value.isalpha() else 6)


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

    def knows_one_in(self, data: bytes) -> bool:
        """A quick look, for stored files: a value may be known today that was not when they were written."""
        spellings = (one for value in self.known for one in (value, json.dumps(value)[1:-1]))
        return any(one.encode(errors="replace") in data for one in spellings)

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


# Not a login, as in ssh://me@host or git@host:repo.
_ADDRESS = re.compile(r"(?<![\w.+-])(?<!://)(?!git@)[\w.+-]++(?:@|%40)(?:[\w-]{1,63}+\.){1,8}[A-Za-z]{2,24}+")
# It stands before an address in JSON or in a coloured line, and is no part of it.
_ESCAPE = re.compile(r"(\\(?:[\\nrt]|u[0-9a-f]{4})|\[[\d;]{1,20}m)")
# Each leads to a folder that is named after its owner.
HOME_HINTS = ("/home", "/users/", "/user/", "\\users\\")
# Only an absolute path, since eval/user/loss is a metric.
_PATH = r"(?:(?<![\w.)-])|(?<=\\n)|(?<=\dm))(?:/[\w.-]{1,80}+){0,8}?"
_HOME = re.compile(rf"({_PATH}/(?:homes?\d?|[Uu]sers?)/|:\\{{1,4}}Users\\{{1,4}})\w[\w.-]{{0,63}}+")
_WEB_ADDRESS = re.compile(r"(https?://[^\s\"']++)")


def without_people(text: str) -> str:
    if "@" in text or "%40" in text:
        text = "".join(_ADDRESS.sub(REDACTED, piece) for piece in _ESCAPE.split(text))
    return str(without_user_names(text))


def without_user_names(value: Any) -> Any:
    """Of a text or JSON-like data. A web address has no home folder, and must still lead somewhere."""
    if isinstance(value, dict):
        return {key: without_user_names(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_user_names(item) for item in value]
    if not isinstance(value, str) or not any(hint in value.lower() for hint in HOME_HINTS):
        return value
    pieces = _WEB_ADDRESS.split(value)
    pieces[::2] = [_HOME.sub(rf"\1{REDACTED}", piece) for piece in pieces[::2]]
    return "".join(pieces)
