"""The configuration that NeMo RL prints at start-up."""

import ast
import re
import warnings
from typing import Any

from perfdocs.frameworks.nemo_rl.keys import Lookup

_DUMP_CHARACTERS = 500_000


def lookup_in(config: Any) -> Lookup:
    def value_at(key: str) -> Any:
        value = config
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return value

    return value_at


def parse_dump(text: str) -> dict[str, Any] | None:
    """A pretty-printed dict, or the repr of a pydantic MasterConfig. Nothing in it is executed."""
    if len(text) > _DUMP_CHARACTERS:
        return None
    for candidate in (text, re.sub(r"<[\w.]{1,100}+[: ][^<>\n]{0,200}+>", "None", text)):
        try:
            with warnings.catch_warnings(action="ignore"):
                value = _plain(ast.parse(candidate.strip(), mode="eval").body)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        return value if isinstance(value, dict) else None
    return None


def _plain(node: ast.expr | None) -> Any:
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Call):
        return {keyword.arg: _plain(keyword.value) for keyword in node.keywords}
    if isinstance(node, ast.Dict):
        return {str(_plain(key)): _plain(value) for key, value in zip(node.keys, node.values, strict=True)}
    if isinstance(node, ast.List | ast.Tuple):
        return [_plain(item) for item in node.elts]
    return None
