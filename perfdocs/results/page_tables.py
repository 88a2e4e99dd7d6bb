"""The tables of a Markdown page or CSV file, as plain cells with what is said above them."""

import csv
import html
import io
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from perfdocs.util import limits
from perfdocs.util.cells import DELIMITERS
from perfdocs.util.findings import PerfdocsError

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]*+(.*)")
_STATEMENT = re.compile(r"\s{0,8}(?:[-*+\u2022]\s{1,8})?([^:|]{2,40}):(.+)")
_RULE_CELL = re.compile(r"\s*+:?[-\u2013\u2014]++:?\s*+")
_FOOTNOTE = re.compile(r"\[\^([^\]\s]{1,80})\]:(.*)")
_LINK = re.compile(r"\[([^\[\]]{0,300}+)\]\([^()\s]{0,2000}+\)")
_EMPHASIS = re.compile(r"(?<!\\)(?:\*\*|__|`)|</?(?:b|strong|em|i|code|abbr)\b[^<>]{0,200}+>")


@dataclass
class PageTable:
    line: int
    header: list[str]
    rows: list[tuple[int, list[str]]] = field(default_factory=list)
    # Headings and "Key: value" lines above the table, from the outermost in. A heading's key is empty.
    context: list[tuple[str, str]] = field(default_factory=list)
    footnotes: dict[str, str] = field(default_factory=dict)
    delimiter: str = "|"


def plain_text(markdown: str) -> str:
    text = _EMPHASIS.sub("", _LINK.sub(r"\1", re.sub(r"<br ?/?>", " ", markdown)))
    return " ".join(html.unescape(re.sub(r"\\([^\w\s]|_)", r"\1", text)).split())


def _cells(line: str) -> list[str]:
    inner = line.strip().removeprefix("|")
    inner = inner[:-1] if inner.endswith("|") and not inner.endswith("\\|") else inner
    return re.split(r"(?<!\\)\|", inner)


def _add(tables: list[PageTable], table: PageTable) -> None:
    # Each table repeats what is said above it, so the work is the product of the two.
    if len(tables) * sum(20 + len(value) for _, value in table.context) > limits.PAGE_BYTES:
        raise PerfdocsError("The page is over the limit of tables under so much text. Split it.")
    tables.append(table)


def markdown_tables(text: str) -> list[PageTable]:
    lines = text.split("\n")
    footnotes = {found[1]: plain_text(found[2]) for line in lines if (found := _FOOTNOTE.match(line))}
    tables: list[PageTable] = []
    # One entry for each open heading: its level, and what it and the lines under it say.
    sections: list[tuple[int, list[tuple[str, str]]]] = [(0, [])]
    table, fenced, previous = None, False, (0, "")
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith(("```", "~~~")):
            fenced = not fenced
        if fenced or not line.strip():
            continue
        heading = _HEADING.match(line) if "|" not in line or re.match(r" {0,3}#{1,6} [^|]", line) else None
        if heading:
            level, table = len(heading[1]), None
            sections = [one for one in sections if one[0] < level]
            sections.append((level, [("", plain_text(heading[2]).rstrip(" #"))]))
        elif "|" in line and "|" in previous[1] and all(map(_RULE_CELL.fullmatch, _cells(line))):
            if table and table.rows and table.rows[-1][0] == previous[0]:
                table.rows.pop()
            context = [statement for _, statements in sections for statement in statements]
            table = PageTable(previous[0], list(map(plain_text, _cells(previous[1]))), [], context, footnotes)
            _add(tables, table)
        elif table and "|" in line and (line.lstrip().startswith("|") or previous[0] == number - 1):
            table.rows.append((number, list(map(plain_text, _cells(line)))))
        elif "|" not in line:
            table = None
            if statement := _STATEMENT.match(plain_text(line[:2000])):
                sections[-1][1].append((statement[1].strip(), statement[2].strip()))
        previous = (number, line)
    return tables


def csv_tables(text: str, file: str, is_header: Callable[[list[str]], bool]) -> list[PageTable]:
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        tables: list[PageTable] = []
        context: list[tuple[str, str]] = []
        try:
            for raw in reader:
                row = [" ".join(cell.split()).removeprefix("'") for cell in raw]
                filled = [cell for cell in row if cell]
                if is_header(row):
                    _add(tables, PageTable(reader.line_num, row, context=list(context), delimiter=delimiter))
                elif len(filled) == 1:
                    context.append(("", filled[0].lstrip("# ")))
                elif tables and filled:
                    tables[-1].rows.append((reader.line_num, row))
        except csv.Error as problem:
            message = f"The CSV is broken: {problem}. Check its quotes."
            raise PerfdocsError(message, file, reader.line_num) from None
        if tables:
            return tables
    return []
