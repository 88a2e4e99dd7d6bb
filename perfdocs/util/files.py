"""Reading text as people save it, and writing files whole or not at all."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from perfdocs.util import limits
from perfdocs.util.findings import PerfdocsError

_TOO_DEEP = f"The JSON nests deeper than the limit of {limits.NESTING} levels. Flatten it."


def wide_encoding(head: bytes) -> str | None:
    """The UTF-16 or UTF-32 codec that these first bytes call for, if any."""
    found = json.detect_encoding(head)
    # What looks like UTF-32 without a mark is a TensorBoard file, or a log that starts with NULs.
    is_wide = found in ("utf-16", "utf-32", "utf-16-le") or (found == "utf-16-be" and head[2:3] == b"\0")
    return found if is_wide else None


def decode(data: bytes, file: str | Path) -> str:
    """Text with plain line ends, from UTF-8, UTF-16 or Windows-1252."""
    from bs4 import UnicodeDammit

    if not data:
        # UnicodeDammit would log that it could not decode it.
        return ""
    text = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise PerfdocsError("This is a binary file, not text. Save it as UTF-8 text.", file)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def unreadable(problem: OSError, file: str | Path) -> PerfdocsError:
    return PerfdocsError(f"Cannot read it: {problem.strerror or problem}. Check the path.", file)


def read_bytes(path: Path | str, limit: int, shown_as: str | None = None) -> bytes:
    try:
        with open(path, "rb") as stream:  # noqa: PTH123 - a Path for each of 30,000 runs is slow
            data = stream.read(min(limit, os.fstat(stream.fileno()).st_size or limit) + 1)
    except OSError as problem:
        raise unreadable(problem, shown_as or path) from None
    if len(data) > limit:
        message = f"The file is over the size limit of {limit // limits.MIB} MiB. Split it."
        raise PerfdocsError(message, shown_as or path)
    refuse_lfs_pointer(data, shown_as or path)
    return data


def page_bytes(path: Path) -> bytes:
    """Nothing for a file that cannot be read, which then proves nothing."""
    try:
        return path.read_bytes() if path.stat().st_size <= 16 * limits.PAGE_BYTES else b""
    except OSError:
        return b""


def refuse_lfs_pointer(head: bytes, file: str | Path) -> None:
    if head.startswith(b"version https://git-lfs.github.com/spec/"):
        remedy = "Run 'git lfs pull', or set 'lfs: true' on actions/checkout."
        raise PerfdocsError(
            f"This is a Git LFS pointer, not the file itself. {remedy}", file, code="lfs-pointer"
        )


def read_text(path: Path, limit: int, shown_as: str | None = None) -> str:
    return decode(read_bytes(path, limit, shown_as), shown_as or path)


def parse_json(text: str, file: str | Path) -> Any:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as problem:
        message = f"The JSON is broken or cut off ({problem.msg}). Restore the whole file."
        raise PerfdocsError(message, file, problem.lineno) from None
    except RecursionError:
        raise PerfdocsError(_TOO_DEEP, file) from None
    except ValueError:
        raise PerfdocsError("The JSON holds a number too long to read. Correct it.", file) from None
    level = [value]
    for _ in range(limits.NESTING + 1):
        children = (item.values() if isinstance(item, dict) else item for item in level if _nests(item))
        level = [child for group in children for child in group if _nests(child)]
        if not level:
            return value
    raise PerfdocsError(_TOO_DEEP, file)


def _nests(value: Any) -> bool:
    return isinstance(value, dict | list)


def write_if_changed(path: Path, content: str | bytes) -> bool:
    """Replace the file in one step, and only when its bytes differ."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    if path.is_file() and path.read_bytes() == data:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        _replace(path, data, _unseen_folder(path))
    except OSError:
        # That folder may be on another file system, or not ours to write in.
        _replace(path, data, path.parent)
    return True


def _unseen_folder(path: Path) -> Path:
    """The nearest in which git would not see what a killed command leaves."""
    for folder in path.absolute().parents:
        for unseen, proof in ((folder / ".perfdocs", ".gitignore"), (folder / ".git", "HEAD")):
            if (unseen / proof).is_file():
                return unseen
    return path.parent


def _replace(path: Path, data: bytes, staging: Path) -> None:
    partial = staging / f".{os.urandom(6).hex()}.partial"
    try:
        partial.write_bytes(data)
        if path.is_file():
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def digest(value: Any, length: int = 16) -> str:
    """A stable short hash of JSON-like data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:length]


def stamp_of(files: Iterable[str]) -> int | None:
    """It changes with any edit of them, even one that puts the time back. None if one is missing."""
    try:
        return hash(tuple((one.st_size, one.st_mtime_ns, one.st_ctime_ns) for one in map(os.stat, files)))
    except OSError:
        return None


def file_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@lru_cache(maxsize=4096)
def slug(text: str) -> str:
    """One safe path segment, whatever the text holds."""
    words = re.sub(r"[^A-Za-z0-9._]+", "-", text).strip("-._")[:100].rstrip("-.")
    return re.sub(r"\.{2,}", ".", words) or "unnamed"


def bundled(relative: str) -> Path:
    """A top-level file of this repository that also ships in the wheel."""
    package = Path(str(files("perfdocs")))
    in_checkout = package.parent / relative
    is_checkout = (package.parent / "pyproject.toml").is_file() and in_checkout.exists()
    return in_checkout if is_checkout else package / "bundled" / relative
