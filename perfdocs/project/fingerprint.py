"""For the keys of caches: all that work on a project can read, beside its results, recipes and templates."""

import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from perfdocs.project.plugins import Offer
from perfdocs.project.project import Project
from perfdocs.util.files import digest, page_bytes
from perfdocs.util.secrets import secret_values


def fingerprint_of(project: Project) -> str:
    plugins = checksums(map(project.root.joinpath, project.settings.plugins))
    installed = [(one.name, one.origin) for one in project.plugins.offers() if isinstance(one, Offer)]
    known = (project.root, project.settings, project.catalogue.models, project.catalogue.systems)
    return digest([repr(known), _our_code(), plugins, installed, secret_values()])


def checksums(files: Iterable[Path]) -> list[tuple[str, int]]:
    return [(str(path), zlib.crc32(page_bytes(path))) for path in sorted(files)]


@cache
def _our_code() -> list[tuple[str, int]]:
    """By content, as two builds may share a version."""
    return checksums(Path(__file__).parents[1].rglob("*.py"))
