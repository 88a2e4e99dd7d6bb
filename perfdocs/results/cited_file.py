"""cited-<source>.csv: the rows of one published table, for one release."""

import csv
import io
import json
import math
import zlib
from pathlib import Path
from urllib.parse import urlsplit

from perfdocs.model.facts import FACT_KEYS, Facts, clean_facts
from perfdocs.model.metrics import METRICS
from perfdocs.results.result import Citation, Result
from perfdocs.util import limits
from perfdocs.util.cells import as_csv_text, from_csv_text
from perfdocs.util.files import digest, read_text, slug, write_if_changed
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.yamlio import require_format

FORMAT = 1


def file_name(source: str) -> str:
    address = urlsplit(source)
    words = "-".join([address.hostname or "", *address.path.split("/")[1:3]]).removeprefix("github.com-")
    return f"cited-{slug(words.lower())[:60]}-{digest(source, 6)}.csv"


def row_id(source: str, facts: Facts, figures: dict[str, float | None], citation: Citation) -> str:
    """From what the row says, so that an edited row no longer matches its id."""
    known = {name: value for name, value in figures.items() if value is not None}
    return digest([source, facts, known, citation.printed, citation.bracketed], 12)


def write_cited(path: Path, results: list[Result]) -> bool:
    rows = []
    for result in results:
        assert result.citation is not None
        citation = result.citation
        details = {"printed": citation.printed, "bracketed": citation.bracketed}
        rows.append(
            {"format": FORMAT, "row_id": result.id, "name": result.name}
            | {key: result.facts.get(key) for key in FACT_KEYS}
            | {name: result.figures.get(name) for name in METRICS}
            | {"source": citation.source, "line": citation.line, "footnote": citation.footnote or None}
            | {
                key: json.dumps(value, ensure_ascii=False) if value else None
                for key, value in details.items()
            }
        )
    columns = [key for key in rows[0] if any(row[key] is not None for row in rows)]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row[key]) for key in columns] for row in rows)
    return write_if_changed(path, text.getvalue())


def _cell(value: object) -> object:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return as_csv_text(value) if isinstance(value, str) else value


def read_cited(path: Path, shown: str, release: str) -> list[Result]:
    reader = csv.DictReader(io.StringIO(read_text(path, limits.PAGE_BYTES, shown)), restval=None)
    results = []
    try:
        for raw in reader:
            if not any(raw.values()):
                continue
            if None in raw or None in raw.values():
                raise ValueError("it has more or fewer cells than the header")
            row = {key: from_csv_text(cell) for key, cell in raw.items()}
            require_format(row["format"], FORMAT, shown, reader.line_num)
            results.append(_result(row, shown, release))
        if not results:
            raise ValueError("the file has no row")
    except (KeyError, ValueError, AttributeError, RecursionError, csv.Error) as problem:
        cause = f"the column {problem} is missing" if isinstance(problem, KeyError) else problem
        message = f"A cited row is damaged: {cause}. Restore the file from git, or run 'perfdocs cite' again."
        raise PerfdocsError(message, shown, reader.line_num or None, "broken-record") from None
    return results


def _result(row: dict[str, str], shown: str, release: str) -> Result:
    printed, bracketed = (
        {key: str(value) for key, value in json.loads(row.get(part) or "{}").items()}
        for part in ("printed", "bracketed")
    )
    line = int(row["line"]) if row.get("line") else None
    figures = {name: float(row[name]) if row.get(name) else None for name in METRICS}
    if not all(math.isfinite(value) and value > 0 for value in figures.values() if value is not None):
        raise ValueError("a figure is no positive number")
    facts = clean_facts({key: row.get(key) for key in FACT_KEYS})
    citation = Citation(row["source"], line, printed, bracketed, row.get("footnote", ""))
    checksum = zlib.crc32(repr(row).encode())
    return Result(
        row["row_id"], release, row["name"], facts, figures, shown, citation=citation, checksum=checksum
    )
