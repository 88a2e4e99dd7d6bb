"""E-mail addresses. They are no credential, so people may write them, but no log's is stored."""

import re

from perfdocs.util.secrets.names import REDACTED

# Not a login, as in ssh://me@host or git@host:repo.
_ADDRESS = re.compile(r"(?<![\w.+-])(?<!://)(?!git@)[\w.+-]++(?:@|%40)(?:[\w-]{1,63}+\.){1,8}[A-Za-z]{2,24}+")
# It stands before an address in JSON or in a coloured line, and is no part of it.
_ESCAPE = re.compile(r"(\\(?:[\\nrt]|u[0-9a-f]{4})|\[[\d;]{1,20}m)")


def without_addresses(text: str) -> str:
    if "@" not in text and "%40" not in text:
        return text
    return "".join(_ADDRESS.sub(REDACTED, piece) for piece in _ESCAPE.split(text))
