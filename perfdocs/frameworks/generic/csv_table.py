"""A table of steps as CSV, also as spreadsheets save it and people type it."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from perfdocs.frameworks.generic.steps_table import KNOWN_COLUMNS, TableReader, no_speed_column, table_column
from perfdocs.logs.console import BuiltinReader, UsedLines
from perfdocs.logs.failures import Failures
from perfdocs.logs.launches import Launch
from perfdocs.logs.lines import plain, without_prefix
from perfdocs.logs.opening import LogStream
from perfdocs.logs.scanner import Scanner, StepLines
from perfdocs.model.metrics import SPEEDS
from perfdocs.model.steps import require_size
from perfdocs.project.plugins import Plugins
from perfdocs.util import cells
from perfdocs.util.findings import PerfdocsError

_STEP_HEADING = re.compile(r"""(?i)(?:^|[,;\t|: ])["']?(?:step|iteration)["']?[ \xa0]{0,40}+(?:[,;\t|]|$)""")


class Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[tuple[str, float]]

    @property
    def has_speed(self) -> bool:
        return any(name in SPEEDS for name, _ in self.columns)


def _split(line: str, delimiter: str) -> list[str]:
    line = without_prefix(plain(line))
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def find_header(head: bytes) -> Header | None:
    """The first line that names a step column; one that also names a speed is preferred."""
    fallback = None
    if not any(word in head.lower() for word in (b"step", b"iteration")):
        return None
    for number, raw in enumerate(head.splitlines(), 1):
        line = plain(raw.decode(errors="replace"))
        if not _STEP_HEADING.search(line):
            continue
        for delimiter in cells.DELIMITERS:
            header = Header(number, delimiter, [table_column(cell) for cell in _split(line, delimiter)])
            if len(header.columns) > 1 and ("step", 1) in header.columns:
                if header.has_speed:
                    return header
                fallback = fallback or header
    return fallback


class CsvReader(BuiltinReader):
    name = "csv"
    is_text = True

    def recognises(self, head: bytes) -> bool:
        return (header := find_header(head)) is not None and header.has_speed

    def near_miss(self, head: bytes) -> PerfdocsError | None:
        return no_speed_column(self.file, header.line) if (header := find_header(head)) else None

    def read(self, stream: LogStream, plugins: Plugins) -> list[Launch]:
        header = find_header(stream.head)
        return _read_table(stream, header, TableReader(stream.name)) if header else []

    def lines_used(self, stream: LogStream) -> UsedLines:
        header, reader = find_header(stream.head), TableReader(stream.name)
        return (
            reader.lines_behind(_read_table(stream, header, reader)) | {header.line: None} if header else {}
        )


def _read_table(content: LogStream, header: Header, reader: TableReader) -> list[Launch]:
    names = [name for name, _ in header.columns]
    for name in KNOWN_COLUMNS:
        if names.count(name) > 1:
            raise PerfdocsError(f"Two columns give '{name}'. Remove one.", content.name, header.line)
    failures = Failures(content.name)
    scanner, lines = Scanner([failures]), list[str]()
    for chunk in content.chunks():
        scanner.scan([chunk])
        lines += (line.decode(errors="replace") for line in chunk.splitlines(keepends=True))
    rows = list(_data_rows(lines, header, reader))
    require_size(len(rows), len(names))
    mark = _decimal_mark(rows, header, content.name)
    for number, row in rows:
        record = {"_line": float(number)}
        for (name, factor), cell in zip(header.columns, row, strict=False):
            if not name or cells.is_blank(cell):
                continue
            if (value := _parse(cell, mark)) is not None:
                record[name] = value * factor
            elif name in KNOWN_COLUMNS:
                cause = f"'{cell.strip()[:40]}' under {name} is not a number."
                raise PerfdocsError(f"{cause} Give a bare number, or leave it empty.", content.name, number)
        reader.add_record(record)
    if launches := reader.launches(StepLines(), failures):
        return launches
    raise no_speed_column(content.name, header.line)


def _parse(cell: str, mark: str) -> float | None:
    text = cell.strip().lower().lstrip("'")
    return float(text == "true") if text in ("true", "false") else cells.parse_number(text, mark)


def _data_rows(lines: list[str], header: Header, reader: TableReader) -> Iterator[tuple[int, list[str]]]:
    """Rows whose step is a number. Titles, blank rows, totals and stray output are not."""
    width, step_at = len(header.columns), header.columns.index(("step", 1))
    recent: list[str] = []
    for number, line in enumerate(lines[header.line :], header.line + 1):
        row = _split(line.rstrip("\n"), header.delimiter)
        if len(row) <= step_at or not re.fullmatch(r"'?[0-9][0-9.,\s']{0,24}", row[step_at].strip()):
            continue
        if any(cell.strip() for cell in row[width:]):
            cause = f"The row has {len(row)} cells under {width} headings."
            advice = "If its numbers hold commas, quote them or separate the cells with semicolons."
            raise PerfdocsError(f"{cause} {advice}", reader.file, number)
        if not line.endswith("\n") and _looks_cut(row, width, recent):
            message = "The last row looks cut off and was left out. End it with a newline."
            reader.warn_once("cut-off", message, number)
            continue
        recent = [*recent[-4:], row[min(width, len(row)) - 1].strip()]
        yield number, row


def _looks_cut(row: list[str], width: int, recent: list[str]) -> bool:
    """Editors often save no final newline, so only a row shorter than those above it counts as cut."""
    return len(row) < width or not recent or len(row[width - 1].strip()) < min(map(len, recent))


def _decimal_mark(rows: list[tuple[int, list[str]]], header: Header, file: str) -> str:
    if mark := cells.decimal_mark(cell for _, row in rows[:2000] for cell in row):
        return mark
    for number, row in rows:
        for cell in row:
            doubtful_point = header.delimiter == ";" and cells.could_be_grouped(cell, ".")
            if doubtful_point or cells.could_be_grouped(cell, ","):
                raise cells.ambiguous_number(cell, file, number)
    return "."
