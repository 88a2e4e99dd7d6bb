"""Values that are known to be secret, since some environment holds them as one."""

import os
from base64 import b64encode
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from perfdocs.util.secrets.forms import by_form
from perfdocs.util.secrets.names import Suspicion, is_number, is_secret_value, suspicion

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
