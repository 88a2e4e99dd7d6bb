"""Storing the rows of a published table as cited results."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from perfdocs.model.releases import checked_release
from perfdocs.project.project import Project
from perfdocs.results.cited import Cited, file_name, read_cited, write_cited
from perfdocs.results.published import read_published
from perfdocs.results.result import result_name
from perfdocs.results.write import writing
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.secrets import redact


def cite(project: Project, page: Path, source: str, release: str | None) -> list[dict[str, Any]]:
    """Returns what was written for each release."""
    if not re.fullmatch(r"https?://[^\s/?#\[\]]+\S*", source):
        raise PerfdocsError(f"--source {source!r} is no web address. Give one that starts with https://.")
    source = redact(source)
    rows, problems = read_published(page, project.catalogue)
    for problem in problems:
        raise PerfdocsError.of(problem)
    by_release = _by_release(rows, release, page)
    cited = []
    with writing(project):
        for name, own in by_release.items():
            path = project.results / name / file_name(source)
            _identify(own, source)
            # Citing a corrected table replaces its rows. Rows from another table at that address stay.
            replaced = {result.name for result in own}
            earlier = read_cited(path, project.shown(path)) if path.is_file() else []
            kept = [result for result in earlier if result.name not in replaced]
            changed = write_cited(path, [*kept, *own])
            cited.append({"release": name, "rows": len(own), "file": project.shown(path), "changed": changed})
    return cited


def _by_release(rows: list[Cited], release: str | None, page: Path) -> dict[str, list[Cited]]:
    named = list(dict.fromkeys(row.release for row in rows if row.release))
    if release and len(named) > 1:
        if release not in named:
            message = f"The page covers releases {', '.join(named)}. Give one, or leave out --release."
            raise PerfdocsError(message, page)
        rows = [row for row in rows if row.release == release]
    grouped: dict[str, list[Cited]] = {}
    for row in rows:
        if not (name := release or row.release):
            raise PerfdocsError("No heading above this row names a release. Give --release.", page, row.line)
        grouped.setdefault(checked_release(name), []).append(row)
    return grouped


def _identify(rows: list[Cited], source: str) -> None:
    seen: Counter[str] = Counter()
    for row in rows:
        row.source, row.name = source, result_name(row.facts, row.printed.get("model"))
        seen[own := row.own_id()] += 1
        row.id = f"{own}-{seen[own]}" if seen[own] > 1 else own
