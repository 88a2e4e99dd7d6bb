"""Finding tokens and keys, so that none is stored, shown or written into a script."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

REDACTED = "[redacted]"

_SECRET_ENDING = re.compile(
    r"(?:^|[_.-])(?:token|secret|password|passwd|passphrase|credentials?|apikey|"
    r"(?:api|access|secret|private|auth|license|wandb|ngc|account|ssh)[_-]?key(?:_id)?)$"
)
# Words of a tokenizer or a rate, which only look like secrets.
_PLAIN_TOKEN = re.compile(
    r"(?:^|[_.-])(?:[be]os|eod|eot|pad|unk|sep|cls|mask|per|prefix|middle|suffix|image|special|stop|start|end|"
    r"first|last|next)[_-]token$"
)
_HINTS = (
    *(b"token", b"key", b"secret", b"passw", b"passphrase", b"credential", b"bearer ", b"basic ", b"login"),
    *(b"hf_", b"-hf", b"-wdk", b"@", b"sk-", b"ghp_", b"gho_", b"ghs_", b"ghu_", b"github_pat_", b"glpat-"),
    *(b"akia", b"asia", b"nvapi-", b"xox", b"eyj", b"wandb_v1_", b"aiza"),
)
_KNOWN_SHAPES = re.compile(
    r"(?<![A-Za-z0-9_-])(?:hf_[A-Za-z0-9]{20,}|gh[opsu]_[A-Za-z0-9]{20,}|"
    r"(?:github_pat_|glpat-|nvapi-|sk-|xox[abprs]-|wandb_v1_|AIza)[\w-]{20,}|A[KS]IA[A-Z0-9]{16}|"
    r"eyJ[\w-]{8,4000}+\.[\w-]{8,4000}+\.[\w-]{8,4000}+)"
)
_AFTER_WORD = re.compile(
    r"((?:\bBearer|Authorization['\"]?: ['\"]?Basic|\bwandb login(?: --relogin)?|"
    r"(?<![\w-])-(?:hf|wdk)['\",]{0,2})"
    r"[ =]['\"]?)(?!-)[^\s'\"`,\x1b]{8,}"
)
_URL_PASSWORD = re.compile(r"(://[^/\s:@]{0,200}+:)[^/\s@]{1,500}+(?=@)")
_NAME = re.compile(r"(?<![\w.-])([\w.-]{3,100}+)(['\"]?[ \t]{0,80}+[=:][ \t]{0,8}| \.{1,60} |['\"], | )")
_VALUE = re.compile(r"\"[^\"\n]{1,4000}+\"|'[^'\n]{1,4000}+'|['\"]?[^\s'\",;&)}\x1b]++")
_NO_SECRET = ("none", "null", "true", "false", "", REDACTED)
_PRIVATE_KEY_LINE = re.compile(r"[A-Za-z0-9+/=]{16,}")


def is_secret_name(name: str) -> bool:
    lower = name.lower().lstrip("-")
    if _PLAIN_TOKEN.search(lower):
        return False
    return bool(_SECRET_ENDING.search(lower)) or (name.isupper() and name.endswith(("_KEY", "_PAT", "_PASS")))


def is_secret(name: str, value: Any) -> bool:
    return is_secret_name(name) or (isinstance(value, str) and redact(value) != value)


def secret_values(*environments: Mapping[str, str]) -> list[str]:
    """The values of secret variables here and in the given environments, wherever they may turn up."""
    values = {
        value
        for environment in (os.environ, *environments)
        for name, value in environment.items()
        if len(value) >= 8 and is_secret_name(name)
    }
    return sorted(values, key=len, reverse=True)


def redact(text: str) -> str:
    text = _KNOWN_SHAPES.sub(REDACTED, text)
    text = _URL_PASSWORD.sub(rf"\1{REDACTED}", _AFTER_WORD.sub(rf"\1{REDACTED}", text))
    pieces, done = [], 0
    for match in _NAME.finditer(text):
        name, separator = match.groups()
        assigns = separator not in (" ", "', ", '", ') or name.startswith("--")
        if match.start() < done or not assigns or not is_secret_name(name):
            continue
        value = _VALUE.match(text, match.end())
        if value and value[0].strip("'\"").lower() not in _NO_SECRET and not value[0].startswith(("--", "$")):
            quote = value[0][0] if value[0][0] in "'\"" and value[0].endswith(value[0][0]) else ""
            pieces += [text[done : match.end()], f"{quote}{REDACTED}{quote}"]
            done = value.end()
    return "".join([*pieces, text[done:]])


def redact_data(value: Any, name: str = "") -> Any:
    """JSON-like data with the same shape and no secret."""
    if isinstance(value, Mapping):
        return {key: redact_data(item, str(key)) for key, item in value.items()}
    if isinstance(value, list):
        flags = ["", *(item if isinstance(item, str) and item.startswith("-") else "" for item in value)]
        return [
            redact_data(item, "token" if flag in ("-hf", "-wdk") else "" if "=" in flag else flag)
            for flag, item in zip(flags, value, strict=False)
        ]
    if value is None or isinstance(value, bool):
        return value
    if is_secret_name(name):
        return REDACTED
    return redact(value) if isinstance(value, str) else value


class LogRedactor:
    """Redacts a log given in chunks of whole lines. Only lines that hold a hint are examined."""

    def __init__(self, known_values: Iterable[str]) -> None:
        self._known = [value.encode(errors="replace") for value in known_values]
        self._in_private_key = False

    def __call__(self, chunk: bytes) -> bytes:
        for value in self._known:
            chunk = chunk.replace(value, REDACTED.encode())
        if self._in_private_key or b"PRIVATE KEY-----" in chunk:
            chunk = b"\n".join(map(self._without_private_key, chunk.split(b"\n")))
        lower, spans = chunk.lower(), set()
        for hint in _HINTS:
            found = lower.find(hint)
            while found >= 0:
                end = lower.find(b"\n", found)
                end = len(lower) if end < 0 else end
                spans.add((lower.rfind(b"\n", 0, found) + 1, end))
                found = lower.find(hint, end)
        pieces, done = [], 0
        for start, end in sorted(spans):
            pieces += [chunk[done:start], redact(chunk[start:end].decode("latin-1")).encode("latin-1")]
            done = end
        return b"".join([*pieces, chunk[done:]])

    def _without_private_key(self, line: bytes) -> bytes:
        was_inside = self._in_private_key or b"PRIVATE KEY-----" in line
        if b"PRIVATE KEY-----" in line:
            self._in_private_key = b"-----END" not in line
        if not was_inside:
            return line
        return _PRIVATE_KEY_LINE.sub(REDACTED, line.decode("latin-1")).encode("latin-1")
