"""Release names are text: 26.10 is not 26.1, and v0.10 follows v0.9."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from perfdocs.util.findings import PerfdocsError

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,99}")
# PEP 440 would take 2025-12 and 202512241800 for versions, and for newer ones than any other.
_DATE = re.compile(r"[^+]*(?:\d-\d|\d{10})")


def checked_release(name: str) -> str:
    if not _NAME.fullmatch(name) or ".." in name or name.endswith("."):
        raise PerfdocsError(
            f"{name!r} cannot name a release, as it becomes a folder's name. "
            "Use letters, digits, '.', '_', '+' and '-', such as v1.2 or nightly."
        )
    return name


def is_version(name: str) -> bool:
    return bool(release_key(name)[0])


def may_be_renamed(old: str, new: str) -> bool:
    """A series' name is only a label. A version's says what was measured."""
    return old == new or not (is_version(old) or is_version(new))


@lru_cache(maxsize=4096)
def natural_key(text: str) -> tuple[tuple[int, str], ...]:
    parts = re.findall(r"([0-9]{1,18})|([^0-9]+)", text.lower())
    return tuple((int(digits or -1), other) for digits, other in parts)


@cache
def release_key(name: str) -> tuple[Any, ...]:
    """Sorts from oldest to newest, with names that are no version first."""
    from packaging.version import InvalidVersion, Version

    if not _DATE.match(name):
        with suppress(InvalidVersion):
            version = Version(re.sub("^[rR]", "v", name))
            return (1, version.release, version, name)
    return (0, natural_key(name), name)


def newest_final_version(names: Iterable[str]) -> str | None:
    """A release candidate counts only while there is nothing else."""
    versions = list(filter(is_version, names))
    return newest_version(name for name in versions if not release_key(name)[2].is_prerelease) or (
        newest_version(versions)
    )


def newest_version(names: Iterable[str]) -> str | None:
    return max(filter(is_version, names), key=release_key, default=None)
