"""Storing the rows of a published table as cited results."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

from perfdocs.model.releases import checked_release
from perfdocs.project.project import Project
from perfdocs.results.cited import Cited, content_of, file_name, read_cited, write_cited
from perfdocs.results.cited_twice import cited_twice
from perfdocs.results.load import load_store
from perfdocs.results.published import read_published
from perfdocs.results.result import result_name
from perfdocs.results.write import writing
from perfdocs.util.findings import Finding, PerfdocsError, warning
from perfdocs.util.secrets import redact


def checked_address(source: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#\[\]]+\S*", source):
        raise PerfdocsError(f"--source {source!r} is no web address. Give one that starts with https://.")
    return redact(source)


def cite(
    project: Project, page: Path, source: str, release: str | None, columns: Iterable[str], *, replace: bool
) -> tuple[list[dict[str, Any]], list[Finding]]:
    """Returns what was written for each release, and warnings."""
    source = checked_address(source)
    published = read_published(page, project.catalogue, columns)
    for problem in (one for one in published.findings if one.severity == "error"):
        raise PerfdocsError.of(problem)
    by_release = _by_release(published.rows, release, page)
    with writing(project):
        # All is worked out before anything is written, so that a refusal changes nothing.
        plans = []
        for name, own in by_release.items():
            address = _as_cited_before(source, project.results / name)
            path = project.results / name / file_name(address)
            earlier = read_cited(path, project.shown(path)) if path.is_file() and not replace else []
            read_again = _read_again(earlier, own)
            kept = _of_other_tables(earlier, own, read_again)
            if kept and (edit := next(filter(None, (row.edit for row in earlier)), None)):
                message = f"{edit} Restore the file from git, or give --replace to drop its other tables."
                raise PerfdocsError(message, project.shown(path), code="edited")
            plans.append((name, path, earlier, kept, _identified(own, address, kept)))
            for old, row in read_again.items():
                row.earlier_ids = [one for one in (*old.earlier_ids, old.id) if one != row.id]
        records = [
            {"release": name, "rows": len(own), "file": project.shown(path)}
            | {
                "changed": _write(path, earlier, kept, own),
                "replaced": len(earlier) - len(kept),
                "kept": len(kept),
            }
            for name, path, earlier, kept, own in plans
        ]
    findings = [*published.left_out, *published.findings]
    for name in by_release:
        store = load_store(project, name)
        findings += [warning(one.code, one.message, one.file, one.line) for one in store.problems]
        findings += cited_twice(store.results)
    return records, findings


def _as_cited_before(source: str, folder: Path) -> str:
    """A slash at the end of the path makes no other address. The stored spelling stays, as ids rest on it."""
    path, rest = re.split(r"(?=[?#]|$)", source, maxsplit=1)
    other = (path.removesuffix("/") if path.endswith("/") else f"{path}/") + rest
    return next((one for one in (source, other) if (folder / file_name(one)).is_file()), source)


def _read_again(earlier: list[Cited], new: list[Cited]) -> dict[Cited, Cited]:
    """For a stored row, the new one that says the same and perhaps more, as after a --column."""
    by_figure = defaultdict(list)
    for row in new:
        for figure in _figures(row):
            by_figure[figure].append(row)
    pairs: dict[Cited, Cited] = {}
    for old in (old for old in earlier if _figures(old)):
        alike = min((by_figure[figure] for figure in _figures(old)), key=len)
        if same := next((row for row in alike if _says_all_of(old, row)), None):
            pairs[old] = same
            alike.remove(same)
    return pairs


def _says_all_of(old: Cited, new: Cited) -> bool:
    # A system such as "h100_80gb" was stored as printed before that spelling was known.
    facts = (value in (new.facts.get(key), new.printed.get(key)) for key, value in old.facts.items())
    others = (new.other_cells.get(heading, cell) == cell for heading, cell in old.other_cells.items())
    return _figures(old) <= _figures(new) and all(facts) and all(others)


def _of_other_tables(earlier: list[Cited], new: list[Cited], read_again: Container[Cited]) -> list[Cited]:
    """A stored table is replaced whole when one of its rows comes again, at most one cell corrected."""
    configurations, by_figures = set(map(_name, new)), defaultdict(list)
    for row in new:
        by_figures[_figures(row)].append(row)

    def comes_again(old: Cited) -> bool:
        alike = by_figures.get(_figures(old), ())
        return old.name in configurations or any(len(_differing_cells(old, row)) <= 1 for row in alike)

    replaced = {row.table for row in earlier if row in read_again or comes_again(row)}
    return [row for row in earlier if row.table not in replaced]


def _figures(row: Cited) -> frozenset[object]:
    return frozenset((name, value) for name, value in row.figures.items() if value is not None)


def _differing_cells(old: Cited, new: Cited) -> set[str]:
    """A layout may be one cell of several facts. An earlier version stored no unknown column."""
    keys = (key for key in old.facts.keys() | new.facts.keys() if old.facts.get(key) != new.facts.get(key))
    headings = (heading for heading, cell in old.other_cells.items() if new.other_cells.get(heading) != cell)
    return {*(key.partition(".")[0] for key in keys), *headings}


def _write(path: Path, earlier: list[Cited], kept: list[Cited], own: list[Cited]) -> bool:
    def tables(rows: list[Cited]) -> list[list[Cited]]:
        return [list(table) for _, table in groupby(rows, key=lambda row: row.table)]

    # The new tables take the place of those that they replace, so citing one again moves nothing.
    first = next((number for number, row in enumerate(earlier) if row not in kept), len(kept))
    before = content_of(earlier) if not any(row.edit for row in earlier) else None
    ordered = [*tables(kept[:first]), *tables(own), *tables(kept[first:])]
    for number, table in enumerate(ordered):
        for row in table:
            row.table = number
    rows = [row for table in ordered for row in table]
    return content_of(rows) != before and write_cited(path, rows)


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


def _name(row: Cited) -> str:
    return result_name(row.facts, row.printed.get("model"), *sorted(row.other_cells.items()))


def _identified(rows: list[Cited], source: str, kept: list[Cited]) -> list[Cited]:
    seen, taken = Counter[str](), {row.id for row in kept}
    for row in rows:
        row.source, row.name = source, _name(row)
        own = row.own_id()
        while not row.id or row.id in taken:
            seen[own] += 1
            row.id = f"{own}-{seen[own]}" if seen[own] > 1 else own
    return rows
