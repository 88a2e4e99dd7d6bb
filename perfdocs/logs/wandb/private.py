"""Taking e-mail addresses and secrets out of all that leaves a W&B run."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from perfdocs.model.facts import flatten
from perfdocs.util.secrets import REDACTED, Scrubber, secret_values

_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++(?:@|%40)(?:[\w-]{1,63}+\.){1,8}[A-Za-z]{2,24}+")


def without_addresses(text: str) -> str:
    return _ADDRESS.sub(REDACTED, text) if "@" in text or "%40" in text else text


class RunScrubber(Scrubber):
    """It also knows the values that the run's configuration holds as secrets, wherever they turn up."""

    def __init__(self, config: Mapping[str, Any], known: Iterable[str] = ()) -> None:
        super().__init__({*known, *secret_values(flatten(config))})

    def text(self, text: str, after: str = "") -> str:
        return without_addresses(super().text(text, after))
