"""Whether a value is a secret, judged by its name and its looks.

In training, a token or a key is seldom a secret. So the less a name says, the more its value must.
"""

import re
from enum import IntEnum
from functools import lru_cache

REDACTED = "[redacted]"


class Suspicion(IntEnum):
    NONE = 0
    # The value must look random: `key`, `token_b`.
    FAINT = 1
    # The value must not be a plain word: `judge_token`.
    SOME = 2
    # Any long value but a number: `JUDGE_KEY`, `token`.
    STRONG = 3
    # Any value but a short number: `hf_token`.
    SURE = 4
    PASSWORD = 5


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_ISSUERS = _set(
    "access account admin anthropic api app auth aws azure bearer bot ci claude client comet consumer "
    "databricks deploy docker encryption gemini gh git github gitlab hf hub huggingface identity jwt "
    "licence license mlflow neptune ngc npm nvidia oauth openai personal private pypi refresh registry "
    "sas secret security service session signing slack ssh storage subscription vault wandb"
)
_PLAIN_BEFORE = _set(
    "backward begin bos cache cls dispatch end eod eos eot first forward image index input label last mask "
    "max middle min next no num output pad partition per prefix primary prompt public sep sort special start "
    "stop suffix unk use video"
)
_PLAIN_AFTER = _set(
    "backend budget cache commit count digest dim dir enabled endpoint env expiration expires expiry file "
    "filename format hash head heads helper id ids idx index len length limit loss method mode name names "
    "path pattern policy prefix provider rate ratio required revision sha size sock source store time "
    "timeout ttl type uri url var version"
)
_GLUED = re.compile(
    r"(.*?)(password|passwd|passphrase|secret|credential|token|key|webhook|cookie|authorization)(s?)\d*"
)
_SHORT_FORMS = _set("pass pwd pw pat auth sig signature creds jwt bearer")
_NUMBER = re.compile(r"[-+]?(?:\d[\d,_]*+\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?(?:[a-zA-Zµ%/]{1,8})?")
_NOTHING = _set("none null true false nan inf n/a yes no on off unset ~ ... [] {}") | {"", REDACTED}
_PLACEHOLDER = re.compile(r"\$\{.*|\$\(.*|\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|\*+|<.*>|\[[A-Z_]+\]|\{\{.*")
_PATH = re.compile(r"(?:~|\.\.?)?/[\w.-]+(?:/[\w.-]+)*/?")


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*|\d+", name)]


@lru_cache(maxsize=20_000)
def suspicion(name: str) -> Suspicion:
    """Of a dotted name, the last part must hold the telling word."""
    leaf, words = name.rpartition(".")[2], words_of(name)
    places = range(len(words) - len(words_of(leaf)), len(words))
    return max((_at(words, place, leaf.isupper()) for place in places), default=Suspicion.NONE)


def _at(words: list[str], place: int, is_variable: bool) -> Suspicion:
    word, before, after = words[place], words[place - 1] if place else "", words[place + 1 :]
    if glued := _GLUED.fullmatch(word):
        before, word = glued[1] or before, glued[2]
        if glued[3] and word in ("token", "key") and before != "api":
            return Suspicion.NONE
    elif word == "sshpass":
        word = "password"
    elif word not in _SHORT_FORMS or words == ["pwd"]:
        return Suspicion.NONE
    if word == "webhook":
        return Suspicion.STRONG if after in ([], ["url"]) else Suspicion.NONE
    is_key_id = (before, word, after) == ("access", "key", ["id"])
    if (before in _PLAIN_BEFORE or not _PLAIN_AFTER.isdisjoint(after)) and not is_key_id:
        return Suspicion.NONE
    if word in ("password", "passwd", "passphrase"):
        return Suspicion.PASSWORD
    if word in ("secret", "credential", "authorization"):
        return Suspicion.SURE if is_variable or after in ([], ["key"]) else Suspicion.SOME
    if before in _ISSUERS or before.endswith(("api", "access", "auth", "secret")):
        is_sure = word in ("token", "key", "pat", "pass", "pwd") and (is_variable or not after)
        return Suspicion.SURE if is_sure else Suspicion.SOME
    if after or (glued and glued[1] and word == "key"):
        return Suspicion.SOME if is_variable and word == "token" else Suspicion.FAINT
    if is_variable or (word in ("token", "cookie") and not before):
        return Suspicion.STRONG
    return Suspicion.FAINT if word in ("key", "sig", "signature") else Suspicion.SOME


def is_number(value: str) -> bool:
    return _NUMBER.fullmatch(value) is not None


def looks_random(value: str) -> bool:
    """Whether it has a long stretch that is neither a word nor a number."""
    return any(
        not run.isdigit() and (not run.isalpha() or len(re.findall("[a-z][A-Z]", run)) > len(run) / 6)
        for run in re.findall(r"[A-Za-z0-9+]{16,}", value)
    )


def is_secret_value(level: Suspicion, value: str) -> bool:
    if not level or value.lower() in _NOTHING or _PLACEHOLDER.fullmatch(value):
        return False
    if level == Suspicion.PASSWORD:
        return True
    if is_number(value):
        return level >= Suspicion.STRONG and value.isdigit() and len(value) >= 16
    if _PATH.fullmatch(value) and (level < Suspicion.STRONG or not looks_random(value)):
        return False
    if level == Suspicion.FAINT:
        return looks_random(value) and " " not in value
    if level == Suspicion.SOME:
        is_wordy = re.fullmatch(r"(?:[A-Za-z][a-z]{0,15}+[-_ .]?)+|[A-Z_]{1,16}", value) and len(value) < 40
        is_text = is_wordy or re.search(r" |<\w+>", value)
        return looks_random(value) or (len(value) >= 8 and not is_text)
    return level == Suspicion.SURE or len(value) >= 8
