"""Storing the rows of a published table as cited results."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from perfdocs.model.releases import checked_release
from perfdocs.project.project import Project
from perfdocs.results.cited_file import file_name, read_cited, row_id, write_cited
from perfdocs.results.naming import result_name
from perfdocs.results.published import PublishedRow, read_published
from perfdocs.results.result import Citation, Result
from perfdocs.results.write import writing
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.secrets import redact


@dataclass(frozen=True)
class Cited:
    release: str
    rows: int
    file: str
    changed: bool


def cite(project: Project, page: Path, source: str, release: str | None) -> list[Cited]:
    if not re.fullmatch(r"https?://[^\s/?#\[\]]+\S*", source):
        raise PerfdocsError(
            f"--source {source!r} is no web address. Give the page's, starting with https://."
        )
    source = redact(source)
    rows = read_published(page, project.catalogue)
    for problem in (problem for row in rows for problem in row.problems):
        raise PerfdocsError.of(problem)
    by_release = _by_release(rows, release, page)
    cited = []
    with writing(project):
        for name, own in by_release.items():
            path = project.results / name / file_name(source)
            results = _results(own, source, name, project.shown(path))
            # Citing a corrected table replaces its rows. Rows from another table at that address stay.
            replaced = {result.name for result in results}
            earlier = read_cited(path, project.shown(path), name) if path.is_file() else []
            kept = [result for result in earlier if result.name not in replaced]
            cited.append(Cited(name, len(results), project.shown(path), write_cited(path, [*kept, *results])))
    return cited


def _by_release(rows: list[PublishedRow], release: str | None, page: Path) -> dict[str, list[PublishedRow]]:
    named = list(dict.fromkeys(row.release for row in rows if row.release))
    if release and len(named) > 1:
        if release not in named:
            message = (
                f"The page covers releases {', '.join(named)}. Give one of them, or leave out --release."
            )
            raise PerfdocsError(message, page)
        rows = [row for row in rows if row.release == release]
    grouped: dict[str, list[PublishedRow]] = {}
    for row in rows:
        if not (name := release or row.release):
            raise PerfdocsError(
                "No heading above this row names a release. Give it with --release.", page, row.line
            )
        grouped.setdefault(checked_release(name), []).append(row)
    return grouped


def _results(rows: list[PublishedRow], source: str, release: str, path: str) -> list[Result]:
    results = []
    seen: Counter[str] = Counter()
    for row in rows:
        citation = Citation(source, row.line, row.printed, row.bracketed, row.footnote)
        identifier = row_id(source, row.facts, row.figures, citation)
        seen[identifier] += 1
        identifier += f"-{seen[identifier]}" if seen[identifier] > 1 else ""
        name = result_name(row.facts, row.printed.get("model"))
        results.append(Result(identifier, release, name, row.facts, row.figures, path, citation=citation))
    return results
