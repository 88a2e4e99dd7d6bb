"""Secrets that follow their name: NAME=value, "name": "value", --name value and their like."""

import re
from collections.abc import Iterator

from perfdocs.util.secrets.escapes import DOUBLE_QUOTES, QUOTES
from perfdocs.util.secrets.names import REDACTED, Suspicion, is_secret_value, suspicion

HINTS = (
    *("token", "key", "secret", "pass", "cred", "auth", "webhook", "cookie", "sig", "jwt", "bearer"),
    *("pwd", "_pw", "_pat"),
)
_Q = f"[{QUOTES}]"
_BOX = "│┃║"
_NAME = r"(?<![\w.-])[\w.-]{3,100}+"
_SEPARATOR = (
    # Kubernetes and W&B give a setting's value under a key of its own.
    rf"(?P<wrapped>{_Q}?(?:,|: ?\{{|:)?\s{{0,40}}+{_Q}?value{_Q}?: ?)"
    rf"|(?P<assigns>(?P<quote>{_Q})?\]?[ \t]{{0,80}}+(?:=>|:=|[=:](?![=:]))[ \t]{{0,80}}+| \.{{2,80}}+ )"
    rf"|(?P<listed>{_Q},\s{{0,80}}+(?={_Q}))"
    rf"|(?P<beside>[ \t]{{0,80}}+(?:[|{_BOX}>]|->)[ \t]{{0,80}}+|[ \t]{{1,80}}+(?:is:? |\\?\n\s{{0,80}}+)?)"
)
_OPENING = rf"(?:[bru]|\w{{1,20}}\(|\[)?({_Q})(?![,:}}\]]|\s*+$)"
# It ends where the next setting begins.
_BARE = rf"(?:[^\s{QUOTES}`,;&|{_BOX}]|[,;&|](?![\w.-]{{1,60}}+[=:]|[\d.]++(?:[,;|]|$)))++"
_IN_QUERY = rf"[^\s{QUOTES}`&#<>)]++"
# A table's cell of one word, from the bar before it. A capitalised word is the next heading.
_CELL = rf"[ \t]*+[|{_BOX}][ \t]*+(?![A-Z][a-z]*+\b)[^\s|{_BOX}]{{1,2000}}+[ \t]{{0,200}}+(?:[|{_BOX}]|\r?$)"
_SCHEMES = ("bearer", "basic", "token")
# So much of a value is enough to judge it, which keeps a line of nothing but names linear.
_JUDGED = 200


def by_name(text: str) -> Iterator[tuple[int, int, bool]]:
    """Each secret's start and end, and whether it is a bare value of JSON, whose stand-in needs quotes."""
    done, separators = 0, re.compile(_SEPARATOR)
    is_json = re.search(r'^\s*+"|[{\[] ?"', text) is not None
    for name in re.finditer(_NAME, text):
        if name.start() < done or not (level := suspicion(name[0])):
            continue
        if not (separator := separators.match(text, name.end())):
            continue
        before, start = text[name.start() - 1 : name.start()], separator.end()
        is_flag = name[0].startswith("-")
        is_loose = separator["beside"] and not _is_table_row(text, name, level)
        if not is_flag and (is_loose or (separator["listed"] and not _is_pair(text, name))):
            level = Suspicion.FAINT if level > Suspicion.FAINT else Suspicion.NONE
        if before == "/" and separator[0] == ":":
            continue  # An image and its tag.
        if opening := re.compile(_OPENING).match(text, start):
            for span in _quoted(text, opening, level, is_json):
                done = span[1]
                yield *span, False
        elif end := _bare(text, separator, level, before in ("?", "&")):
            done = end
            yield start, end, re.search(f"[{DOUBLE_QUOTES}] *: *$", separator[0]) is not None


def _is_table_row(text: str, name: re.Match[str], level: Suspicion) -> bool:
    """A telling name in one cell and one word in the next say as much as NAME=value."""
    is_telling = level > Suspicion.STRONG or (level == Suspicion.STRONG and name[0].isupper())
    return is_telling and re.compile(_CELL, re.M).match(text, name.end()) is not None


def _is_pair(text: str, name: re.Match[str]) -> bool:
    return text[name.start() - 2 : name.start() - 1] == "("


def _quoted(text: str, opening: re.Match[str], level: Suspicion, is_json: bool) -> Iterator[tuple[int, int]]:
    """One string, or each of a list. None reaches past the string that it stands in."""
    quote, start = opening[1], opening.end()
    outer = DOUBLE_QUOTES[: DOUBLE_QUOTES.find(quote)] if quote != "'" else '"' if is_json else ""
    body, following = re.compile(f"[^{quote}{outer}]*+"), re.compile(f"{quote}, ?{quote}")
    while found := body.match(text, start):
        if not text.startswith(quote, found.end()):
            found = re.compile(rf"[^\s{QUOTES}]*+").match(text, start) or found
        if is_secret_value(level, found[0][:_JUDGED]):
            yield found.span()
        if not (opening[0].startswith("[") and (more := following.match(text, found.end()))):
            return
        start = more.end()


def _bare(text: str, separator: re.Match[str], level: Suspicion, in_query: bool) -> int | None:
    """Where a secret without quotes ends, if there is one."""
    start, is_key = separator.end(), bool(separator["quote"] or separator["wrapped"])
    pattern = re.compile(_IN_QUERY if in_query else rf"[^\s{QUOTES},}}\]]++" if is_key else _BARE)
    if text.startswith(("{", "--"), start) or (is_key and text.startswith("[", start)):
        return None
    if not (found := pattern.match(text, start, start + _JUDGED)):
        return None
    value = _without_closers(found[0])
    if value.lower() in _SCHEMES or not is_secret_value(level, value):
        return None
    # In "HF_TOKEN: not set", a sentence goes on. After "password= step=1", another setting does.
    is_prose = re.compile(r"[A-Za-z][a-z]{0,11} [A-Za-z'(]").match(text, start)
    if (is_prose and separator[0].endswith(": ")) or (separator[0] == "= " and re.match(r"\w+[=:]", value)):
        return None
    return start + len(_without_closers((pattern.match(text, start) or found)[0]))


def _without_closers(value: str) -> str:
    shorter = value.rstrip(",;)}]")
    return f"{shorter}]" if shorter.endswith(REDACTED[:-1]) else shorter
