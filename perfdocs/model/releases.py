"""Release names are text: 26.10 is not 26.1, and v0.10 follows v0.9."""

import re
from collections.abc import Iterable
from functools import cache

from perfdocs.util.findings import PerfdocsError

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,99}")
_VERSION = re.compile(
    r"[vr]?(\d{1,9}(?:\.\d{1,9})*)(?:[-.]?(dev|alpha|beta|rc|a|b|post)[-.]?(\d{0,9}))?", re.I
)
_STAGES = {"dev": 0, "a": 1, "alpha": 1, "b": 2, "beta": 2, "rc": 3, "": 4, "post": 5}


def checked_release(name: str) -> str:
    if not _NAME.fullmatch(name) or ".." in name or name.endswith("."):
        raise PerfdocsError(
            f"{name!r} cannot name a release, as it becomes a folder's name. "
            "Use letters, digits, '.', '_', '+' and '-', such as v1.2 or nightly."
        )
    return name


def is_version(name: str) -> bool:
    return _VERSION.fullmatch(name) is not None


def natural_key(text: str) -> list[tuple[int, str]]:
    return [
        (int(digits or -1), other) for digits, other in re.findall(r"([0-9]{1,18})|([^0-9]+)", text.lower())
    ]


@cache
def release_key(name: str) -> tuple[object, ...]:
    """Sorts from oldest to newest, with names that are no version first."""
    version = _VERSION.fullmatch(name)
    if version is None:
        return (0, natural_key(name), name)
    numbers = [int(part) for part in version[1].split(".")]
    return (1, numbers, _STAGES[(version[2] or "").lower()], int(version[3] or 0), name)


def newest_version(names: Iterable[str]) -> str | None:
    return max(filter(is_version, names), key=release_key, default=None)
