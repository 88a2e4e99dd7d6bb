"""Secrets that show by their own shape, or by their place in an address, a header or a command."""

import re
from collections.abc import Iterator

from perfdocs.util.secrets.escapes import QUOTES
from perfdocs.util.secrets.names import Suspicion, is_secret_value

_START = r"(?<![A-Za-z0-9])"
# Between two words of a command, whether it is printed as a line or as a list.
_GAP = rf"(?:[{QUOTES}], ?[{QUOTES}]| {{1,8}}+[{QUOTES}]?)"
_WORD = rf"[^\s{QUOTES}`]++"
_VALUE = rf"(?![-,:}}\]])((?<=')[^\n{QUOTES}]{{1,200}}+(?='(?!\w))|{_WORD})"
_SAME_COMMAND = r"[^\n;|&]{0,200}?"
_ADDRESS = rf"[^\s{QUOTES}<>)\]\[]"
_USER_AND_AT = rf"[^\s/:@?#{QUOTES}]{{0,500}}+:(?!\d+/)[^\s@{QUOTES}]{{1,200}}+@"
_MORE_PASSWORD = rf"(?:(?!://)[^\s|<>{QUOTES}]){{0,200}}"
_DOTTED_HOST = r"(?:(?:[\w-]{1,63}+\.){1,9}[A-Za-z]{2,24}|\d{1,3}(?:\.\d{1,3}){3})(?![\w-]|\.\w)"

# A hint in lower case, without which the pattern is not tried; and the pattern, whose group is the secret.
_SHAPES = {
    "hf_": r"(hf_(?:[A-Za-z0-9]{30,}+|(?=[A-Za-z]{0,30}+\d)[A-Za-z0-9]{20,}+))",
    "api_org_": r"(api_org_[A-Za-z0-9]{30,}+)",
    **{f"gh{kind}_": rf"{_START}(gh{kind}_[A-Za-z0-9]{{20,}}+)" for kind in "oprsu"},
    "sk-": rf"{_START}(sk-(?:(?:proj|ant|svcacct|admin|or|lf)-[\w-]{{20,}}+|[A-Za-z0-9]{{20,}}+))",
    **{
        prefix.lower(): rf"{_START}({prefix}[\w-]{{20,}}+)"
        for prefix in (
            *("github_pat_", "glpat-", "glrt-", "gldt-", "glcbt-", "nvapi-", "wandb_v1_", "dckr_pat_"),
            *("AIza", r"ya29.", "pypi-AgE", "xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-", "xapp-1"),
        )
    },
    **{
        prefix: rf"{_START}({prefix}[A-Za-z0-9]{{24,}}+)"
        for prefix in ("npm_", "gsk_", "xai-", "pplx-", "sk_live_", "hvs.")
    },
    "dapi": rf"{_START}(dapi[0-9a-f]{{32}})",
    **{prefix.lower(): rf"{_START}({prefix}[A-Z0-9]{{16}})" for prefix in ("AKIA", "ASIA")},
    "eyj": r"(?<![\w-])(eyJ[\w-]{8,}+(?:\.[\w-]{8,}+\.[\w-]*+|(?<=[\w-]{80})=*+))",
    "private key": r"PRIVATE KEY(?: BLOCK)?-----\s*+([A-Za-z0-9+/=]{16,}+(?:\s++[A-Za-z0-9+/=]++)*+)",
}
_PLACES = (
    # An image's digest and git's own user follow and precede an @ too.
    (
        "@",
        rf"(?<!abfss)(?<!wasbs)://(?!git@)((?:[^\s/:@?#{QUOTES}]{{0,500}}+:(?!\d+/)[^\s@{QUOTES}]{{1,2000}}+"
        rf"|[^\s/@?#{QUOTES}]{{1,500}}+)(?:@[^\s/@?#,;{QUOTES}]{{1,200}}+(?=@))*+)@(?!sha\d)",
    ),
    # A password may hold an @ and then a slash, and a path may end in @main. So a later @ ends the
    # password if a host's name follows it, or if none followed the first.
    ("@", rf"://({_USER_AND_AT}{_MORE_PASSWORD})@(?={_DOTTED_HOST})"),
    ("@", rf"://({_USER_AND_AT}(?!{_DOTTED_HOST}){_MORE_PASSWORD})@(?!sha\d)"),
    ("sig", rf"(?i)[?&](?:x-\w{{1,9}}-)?sig(?:nature)?=((?:(?!&){_ADDRESS})++)"),
    ("key=", rf"[?&]key=((?:(?!&){_ADDRESS}){{12,}}+)"),
    (
        "hook",
        rf"://(?:hooks\.[\w.-]{{1,100}}+|[\w.-]{{1,100}}+(?:/api)?/webhook\w{{0,3}})/({_ADDRESS}{{12,}}+)",
    ),
    ("/bot", r"/bot(\d{5,15}:[\w-]{30,}+)"),
    ("bearer", r"(?i)\bbearer[ +]((?![a-z]{1,15}\b(?![-\w]))[\w.~+/=-]{8,}+)"),
    ("authorization", rf"(?i)authorization[{QUOTES}]?[:=,] ?b?[{QUOTES}]?[a-z-]{{3,12}} ({_WORD})"),
    ("cookie", rf"(?i)\bcookie: ([\w.-]{{1,100}}=[^\n{QUOTES}]++)"),
    ("login", rf"\blogin\b{_SAME_COMMAND}(?<![\w-])-p(?:{_GAP}|=)?{_VALUE}"),
    ("sshpass", rf"\bsshpass{_GAP}-p{_GAP}?{_VALUE}"),
    ("mysql", rf"\bmysql\w{{0,8}} {_SAME_COMMAND}(?<![\w-])-p{_VALUE}"),
    ("redis-cli", rf"redis-cli{_SAME_COMMAND}(?<![\w-])-a{_GAP}{_VALUE}"),
    (
        "curl",
        rf"\bcurl\b{_SAME_COMMAND}(?<![\w-])(?:-[a-zA-Z]{{0,5}}[uU]|--(?:proxy-)?user)(?:{_GAP}|=)?{_VALUE}",
    ),
    (
        "login",
        rf"\bwandb{_GAP}login(?:{_GAP}(?:--[\w=:/.-]{{1,99}}+|http\S{{1,99}}+)){{0,4}}+{_GAP}([\w-]{{16,}}+)",
    ),
    ("stdin", rf"\becho{_GAP}(?:-n{_GAP})?([^\s{QUOTES}]{{1,2000}}+)[{QUOTES}]? ?\|{_SAME_COMMAND}-stdin"),
    ("password", rf"(?:\b(?:login|machine)\s{{1,20}}+\S{{1,200}}+\s{{1,20}}+)password {{1,20}}+({_WORD})"),
    ("password", rf"(?m)^[ \t]{{0,20}}+password {{1,20}}+([^\s{QUOTES}.:=]{{1}}[^\s{QUOTES}]*+)$"),
    ("auth=", rf"\bauth=\w{{0,20}}\([{QUOTES}][^\n{QUOTES}]{{0,100}}+{_GAP}({_WORD})"),
    # Megatron-Bridge's launcher takes its two tokens so.
    *((flag, rf"(?<![\w-]){flag}(?:{_GAP}|=)(?!-)([\w.+=-]{{8,}}+)") for flag in ("-hf", "-wdk")),
)
_FORMS = (*_SHAPES.items(), *_PLACES)
HINTS = tuple(dict.fromkeys(hint for hint, _ in _FORMS))


def by_form(text: str) -> Iterator[tuple[int, int]]:
    lower = text.lower()
    for hint, pattern in _FORMS:
        if hint in lower:
            for found in re.finditer(pattern, text, re.ASCII):
                if is_secret_value(Suspicion.PASSWORD, found[1]):
                    yield found.span(1)
