"""Data to standard output, messages to standard error."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import typer

from perfdocs.model.facts import flatten
from perfdocs.util.cells import csv_text
from perfdocs.util.findings import Finding, has_errors
from perfdocs.util.text import printable


def say(message: str) -> None:
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


def say_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        say(f"{finding.severity}: {finding}")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_records(
    style: str,
    records: Sequence[dict[str, Any]],
    keys: Sequence[str],
    headings: Sequence[str] = (),
    rows: Sequence[Sequence[object]] | None = None,
    numeric: Sequence[bool] = (),
) -> None:
    """JSON has the whole records and CSV their `keys`. So has a table, unless it is given its own rows."""
    if style == "json":
        print_json(records)
    elif style == "csv":
        print(csv_text([record | flatten(record) for record in records], keys), end="")
    else:
        rows = [[record[key] for key in keys] for record in records] if rows is None else rows
        print_table(style, headings or [key.title() for key in keys], rows, numeric)


def print_table(
    style: str, headings: Sequence[str], rows: Sequence[Sequence[object]], numeric: Sequence[bool] = ()
) -> None:
    """For a terminal, or with the style `markdown` for a page."""
    if not rows:
        return
    numeric = numeric or [False] * len(headings)
    if style == "markdown":
        from perfdocs.pages.markdown import table

        print(table(headings, rows, numeric))
        return
    from tabulate import tabulate

    cells = [[printable(str(cell)) for cell in row] for row in rows]
    alignment = ["right" if is_number else "left" for is_number in numeric]
    print(tabulate(cells, [*map(printable, headings)], disable_numparse=True, colalign=alignment))


def report_findings(findings: Sequence[Finding], style: str) -> NoReturn:
    if style in ("table", "github"):
        for one in findings:
            print(_annotation(one) if style == "github" else printable(f"{one.severity}: {one} [{one.code}]"))
    else:
        rows = [(one.severity, one.code, one.file or "", one.line or "", one.message) for one in findings]
        keys, headings = (
            ("severity", "code", "message", "file", "line"),
            ("Severity", "Code", "File", "Line", "Message"),
        )
        print_records(style, [one.as_dict() for one in findings], keys, headings, rows)
    errors = sum(finding.severity == "error" for finding in findings)
    say(f"Errors: {errors}. Warnings: {len(findings) - errors}.")
    raise typer.Exit(1 if has_errors(findings) else 0)


def _annotation(finding: Finding) -> str:
    """A GitHub workflow command, escaped so that no text can start another."""

    def escaped(text: object, characters: str) -> str:
        return "".join(f"%{ord(one):02X}" if one in characters else one for one in str(text))

    details = {"file": finding.file, "line": finding.line, "title": finding.code}
    properties = ",".join(
        f"{key}={escaped(value, '%:,' + chr(13) + chr(10))}" for key, value in details.items() if value
    )
    return f"::{finding.severity} {properties}::" + escaped(finding.message, "%\r\n")
