"""The rows of a hand-written performance table, with the facts and figures that each states."""

import math
import re
from pathlib import Path
from typing import Any

from perfdocs.model.catalogue import Catalogue, spelling_free
from perfdocs.model.facts import COUNT_KEYS, FACT_KEYS, clean_facts, with_catalogue_names
from perfdocs.model.metrics import METRICS, SPEEDS
from perfdocs.results.cited import Cited
from perfdocs.results.page_context import datasets_by_task, read_context, task_name
from perfdocs.results.page_tables import PageTable, csv_tables, markdown_tables
from perfdocs.util import cells, limits
from perfdocs.util.files import read_text
from perfdocs.util.findings import Finding, PerfdocsError, error
from perfdocs.util.secrets import redact, redact_data

_HEADINGS = {spelling_free(name): name for name in (*FACT_KEYS, *METRICS, "release")} | {
    spelling: name
    for name, spellings in {
        "task": "algorithm",
        "system": "hardware gputype",
        "gpus": "numgpus ngpus numberofgpus gpucount",
        "global_batch_size": "gbs tgbs",
        "micro_batch_size": "mbs",
        "seq_length": "sequencelength seqlen tmaxsequencelength maxsequencelength",
        "mean_seq_length": "gaverageseqlen averageseqlen",
        "generation.batch_size": "ggbs",
        "generation.off_policy_steps": "onoffpolicy policy",
        "accumulation": "ga gradientaccumulation",
        "tokens_per_s_per_gpu": "tokenssecgpu tokenssgpu tokenspersecpergpu tokenssecondgpu",
        "tflops_per_gpu": (
            "modeltflopsecgpu modeltflopsgpu tflopsgpu tflopsecgpu tflopssecgpu modeltflopssecgpu"
        ),
        "step_time_s": "totalsteptimes totalsteptime steptime steptimesec",
        **{f"parallel.{key}": key for key in ("tp", "pp", "cp", "ep", "etp", "fsdp")},
        "parallel.vp": "vp vpp",
    }.items()
    for spelling in spellings.split()
}
_UNKNOWN_NOTE = "The source attaches a note to this row."
_SUMMARY_ROWS = ("total", "totals", "grandtotal", "sum", "average", "mean", "median")
_LIST_HEADING = re.compile(r"(generation|training)\W{0,4}?[\[(]([\w ,]{1,60})[\])]", re.I)
_MARK = re.compile(r"\[\^([^\]\s]{1,80})\]|<sup>([^<]{0,20})</sup>|([*\u2020\u2021\xb9\xb2\xb3]{1,3})$")
_BRACKETED = re.compile(r"([^()]++)\(([^()]++)\)")


def _field_of(heading: str) -> str | None:
    heading = _MARK.sub("", heading)
    if listed := _LIST_HEADING.match(heading):
        return f"{listed[1].lower()}[{listed[2].replace(' ', '').upper()}]"
    return _HEADINGS.get(spelling_free(heading))


def _is_header(row: list[str]) -> bool:
    return len(row) > 1 and any(_field_of(cell[:200]) in SPEEDS for cell in row)


def read_published(path: Path, catalogue: Catalogue) -> tuple[list[Cited], list[Finding]]:
    """The rows, and the faults of their cells."""
    text, file = redact(read_text(path, limits.PAGE_BYTES)), str(path)
    tables = markdown_tables(text) or csv_tables(text, file, _is_header)
    readers = [_TableReader(table, file, catalogue) for table in tables if _is_header(table.header)]
    rows = []
    for number, reader in enumerate(readers):
        for row in reader.rows():
            row.table = number
            rows.append(row)
    if not rows:
        found = "Its tables have no row with a speed" if tables else "It holds no table"
        wanted = "a Markdown or CSV table with a column such as 'Tokens / sec / GPU' or 'Step time (s)'"
        raise PerfdocsError(f"{found}. Give {wanted}.", file, code="no-table")
    return rows, [problem for reader in readers for problem in reader.problems]


def list_entries(cell: str) -> list[str]:
    return [entry.strip() for entry in re.split(r"[,;]", cell.strip("[]() "))]


class _TableReader:
    def __init__(self, table: PageTable, file: str, catalogue: Catalogue) -> None:
        self._table, self._file, self._catalogue = table, file, catalogue
        self.problems: list[Finding] = []
        self._fields = [_field_of(heading) for heading in table.header]
        self._context = read_context(table.context, catalogue)
        self._datasets = datasets_by_task(table.context)
        pairs = (pair for _, row in table.rows for pair in zip(self._fields, row, strict=False))
        numbers = [_MARK.sub("", cell).partition("(")[0] for name, cell in pairs if name in METRICS]
        self._mark = cells.decimal_mark(numbers)
        self._is_mark_in_doubt = not self._mark and table.delimiter == ";"

    def rows(self) -> list[Cited]:
        has_words = [(line, row) for line, row in self._table.rows if sum(map(bool, row)) > 1]
        return [self._row(line, row) for line, row in has_words if self._is_data(row)]

    def _is_data(self, row: list[str]) -> bool:
        """Not the header again, and not a spreadsheet's sum."""
        return row != self._table.header and spelling_free(next(filter(None, row))) not in _SUMMARY_ROWS

    def _row(self, line: int, given: list[str]) -> Cited:
        row, width = Cited(line=line, facts={}, figures={}), len(self._fields)
        if any(given[width:]) or len(given) < width:
            message = f"The row has {len(given)} cells under {width} headings. Give one cell for each."
            self.problems.append(error("cell-count", message, self._file, line))
            return row
        stated, notes = dict(self._context), []
        for name, cell in zip(self._fields, given, strict=False):
            marks = [next(filter(None, groups), "") for groups in _MARK.findall(cell)] if name else []
            notes += [self._table.footnotes.get(mark, _UNKNOWN_NOTE) for mark in marks]
            if name and not cells.is_blank(cell := _MARK.sub("", cell).strip()):
                stated[name] = cell
        row.other_cells = self._other_cells(given)
        row.footnote = " ".join(dict.fromkeys(notes))
        row.release = stated.pop("release", "")
        if dataset := self._datasets.get(task_name(stated.get("task", ""))):
            stated.setdefault("dataset", dataset)
        raw: dict[str, Any] = {}
        for name, cell in stated.items():
            pair = _BRACKETED.fullmatch(cell) if name != "model" and "[" not in name else None
            if pair and name not in ("system", "dataset", "backend"):
                cell, row.bracketed[name] = pair[1].strip(), pair[2].strip()
            self._read_cell(row, raw, name, cell)
        row.facts = with_catalogue_names(clean_facts(raw), self._catalogue)
        return row

    def _other_cells(self, given: list[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for number, (name, heading, cell) in enumerate(
            zip(self._fields, self._table.header, given, strict=False), 1
        ):
            if not name and not cells.is_blank(cell):
                found[heading if heading and heading not in found else f"Column {number}"] = cell
        # A heading may name a secret that its cell alone does not show.
        return dict(redact_data(found))

    def _read_cell(self, row: Cited, raw: dict[str, Any], name: str, cell: str) -> None:
        if "[" in name:
            row.printed[name] = f"[{','.join(list_entries(cell))}]"
            raw |= _list_facts(name, cell)
        elif name == "generation.off_policy_steps":
            steps = re.match(r"\d{1,6}", cell)
            raw[name] = steps[0] if steps else 0 if spelling_free(cell).startswith("on") else None
        elif name in METRICS or name in COUNT_KEYS or name == "accumulation":
            self._read_number(row, raw, name, cell)
        elif name == "model":
            # A remark in brackets names a variant of the same model.
            row.printed[name], raw[name] = cell, cell.partition("(")[0].strip() or cell
        elif name == "task":
            raw[name] = task_name(cell)
        else:
            raw[name] = cell
            if name in ("system", "precision"):
                row.printed[name] = cell

    def _read_number(self, row: Cited, raw: dict[str, Any], name: str, cell: str) -> None:
        text = cell.removesuffix("%").removesuffix("s").strip()
        mark = self._mark or "."
        if name not in METRICS:
            mark = "," if cells.could_be_grouped(text, ".") else "."
        elif self._is_mark_in_doubt and any(cells.could_be_grouped(text, one) for one in ".,"):
            raise cells.ambiguous_number(cell, self._file, row.line or 0)
        value = cells.parse_number(text, mark)
        is_sound = value is not None and math.isfinite(value) and value < 1e15
        if re.match(r"\d{4}", text):
            row.ungrouped.append(name)
        if value is None or not is_sound or (value <= 0 if name in METRICS else value < 0 or value % 1):
            heading = self._table.header[self._fields.index(name)]
            message = (
                f"'{cell[:40]}' under '{heading}' is not a number that it can hold. Correct it or write n/a."
            )
            self.problems.append(error("not-a-number", message, self._file, row.line))
        elif name in METRICS:
            row.figures[name] = value / 100 if name == "mfu" and (value > 1 or "%" in cell) else value
            decimals = len(text.partition(mark)[2])
            if decimals and name != "mfu" and "e" not in text.lower():
                row.printed[name] = f"{value:,.{decimals}f}"
        elif name == "accumulation":
            row.printed[name] = str(int(value))
        else:
            raw[name] = int(value)


def _list_facts(heading: str, cell: str) -> dict[str, str]:
    """Nothing where the list does not fit its heading, as then no entry can be named."""
    stage, _, names = heading.rstrip("]").partition("[")
    keys, entries = names.lower().replace("vpp", "vp").split(","), list_entries(cell)
    group = "parallel" if stage == "training" else "generation"
    if len(keys) != len(entries):
        return {}
    return {f"{group}.{key}": entry for key, entry in zip(keys, entries, strict=True)}
