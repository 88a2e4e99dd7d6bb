"""What a file pins: the packages of a lock or a requirements file, and the images of a Dockerfile."""

import ast
import hashlib
import posixpath
import re
import tomllib
import warnings
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from packaging.utils import canonicalize_name

# Each name with its version.
Pins = dict[str, str]
# The name of the file itself, for all in it that is no pin.
WHOLE = ""
# A version that starts so only tells one content from another.
CONTENT = "sha256-"
LOCKS = ("uv.lock", "poetry.lock")

_REQUIREMENT = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:\[[^]]*\])?\s*(?:([<>=!~@;(].*))?")
_RANGE = re.compile("[<>!~]|any$")
_IMAGE = re.compile(r"FROM\s+(?:--\S+\s+)*([^\s:@$]+)[:@](\S+).*", re.I)
_ARGUMENT = re.compile(r"(?:ARG|ENV)\s+(\w+)=(\S+)", re.I)
_LONGEST_VERSION = 100


def pins_in(path: str, data: bytes) -> Pins:
    name, text = posixpath.basename(path), data.decode(errors="replace").replace("\r\n", "\n")
    # A file that is not what its name says counts by its content.
    with suppress(ValueError, SyntaxError, LookupError, TypeError, AttributeError, RecursionError):
        if name in LOCKS:
            return _locked(tomllib.loads(text)["package"])
        if name == "pyproject.toml":
            return _declared(tomllib.loads(text))
        if name.endswith(".py"):
            return {WHOLE: content_pin(_code_of(text))}
    lines = [line.strip() for line in text.splitlines() if not re.match(r"\s*(#(?!SBATCH|!)|$)", line)]
    if fnmatchcase(name, "requirements*.txt") or fnmatchcase(name, "constraints*.txt"):
        return _required(line.partition(" #")[0].rstrip("\\ ") for line in lines)
    if is_dockerfile(path):
        found = {line: _IMAGE.fullmatch(line) or _ARGUMENT.fullmatch(line) for line in lines}
        rest = "\n".join(line for line in lines if not found[line])
        return _joined((one[1], one[2]) for one in found.values() if one) | {WHOLE: content_pin(rest)}
    is_version = len(lines) == 1 and re.fullmatch(rf"[\w.:/@+-]{{1,{_LONGEST_VERSION}}}", lines[0])
    return {WHOLE: lines[0] if is_version else content_pin("\n".join(lines))}


def is_dockerfile(path: str) -> bool:
    return bool(re.search("dockerfile|containerfile", posixpath.basename(path), re.I))


def content_pin(text: str) -> str:
    return CONTENT + hashlib.sha256(text.encode()).hexdigest()[:12]


def _code_of(text: str) -> str:
    """The same whatever its comments, docstrings and layout."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            del node.body[0]
    return ast.dump(tree)


def _joined(pairs: Iterable[tuple[str, str]]) -> Pins:
    """A name may have a version for each platform or extra."""
    versions: dict[str, set[str]] = {}
    for name, version in pairs:
        versions.setdefault(name, set()).add(version)
    return {name: ", ".join(sorted(own)) for name, own in versions.items()}


def _required(lines: Iterable[str], more: Iterable[tuple[str, str]] = ()) -> Pins:
    pairs = list(more)
    for line in lines:
        if found := _REQUIREMENT.fullmatch(line.strip()):
            version = (found[2] or "").partition(";")[0].strip("@ ").removeprefix("==")
            pairs.append((found[1], version or "any"))
        elif not line.startswith("--hash"):
            pairs.append((WHOLE, line))
    pairs = [(canonicalize_name(name), version) for name, version in pairs]
    # Beside an exact version or an address, a range decides nothing.
    pinned = {name for name, version in pairs if not _RANGE.match(version)}
    return _joined(
        (name, version) for name, version in pairs if not (name in pinned and _RANGE.match(version))
    )


def _declared(document: dict[str, Any]) -> Pins:
    """Dependency groups are for docs and tests, and are left out."""
    project, uv = document.get("project", {}), document.get("tool", {}).get("uv", {})
    lists = [project.get("dependencies", ()), *project.get("optional-dependencies", {}).values()]
    lists += [uv.get(f"{kind}-dependencies", ()) for kind in ("override", "constraint")]
    sources = [
        (name, source[key])
        for name, given in uv.get("sources", {}).items()
        for source in (given if isinstance(given, list) else [given])
        for key in source.keys() & {"rev", "tag", "branch", "url"}
    ]
    return _required((line for lines in lists for line in lines), sources)


def _locked(packages: list[dict[str, Any]]) -> Pins:
    """Where the lock says which packages are the repository's own, only what those need to run."""
    needs: dict[str, set[str]] = {}
    for package in packages:
        lists = (package.get("dependencies", ()), *package.get("optional-dependencies", {}).values())
        names = (one["name"] for needed in lists for one in needed if isinstance(one, dict))
        needs.setdefault(package["name"], set()).update(names)
    own = {one["name"] for one in packages if one.get("source", {}).keys() & {"editable", "virtual"}}
    reached, waiting = set[str](), set(own or needs)
    while waiting:
        reached |= waiting
        waiting = {name for one in waiting for name in needs.get(one, ())} - reached
    return _joined((one["name"], _locked_version(one)) for one in packages if one["name"] in reached - own)


def _locked_version(package: dict[str, Any]) -> str:
    source, version = package.get("source", {}), package.get("version", "any")
    commit = (source.get("git", "").partition("#")[2] or source.get("resolved_reference", ""))[:9]
    return f"{version} at {commit}" if commit and commit[:7] not in version else str(version)
