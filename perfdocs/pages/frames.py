"""A page's rows and their footnotes as a DataFrame, and a DataFrame as a table or a download."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from markupsafe import Markup
from pandas.api.types import is_numeric_dtype

from perfdocs.model.catalogue import Catalogue
from perfdocs.model.facts import FACT_KEYS
from perfdocs.model.metrics import METRICS, format_number
from perfdocs.pages import markdown
from perfdocs.pages.columns import DEFAULT_COLUMNS, Column, cell
from perfdocs.pages.labels import counted, model_label, system_label
from perfdocs.results.cited import Cited
from perfdocs.results.editions import Results
from perfdocs.results.load import Result
from perfdocs.results.standing import Row
from perfdocs.review.audit import audit_rows
from perfdocs.util.findings import PerfdocsError, suggest


def downloaded(catalogue: Catalogue) -> list[str]:
    return [
        "id",
        "release",
        "name",
        "kind",
        "source",
        "build",
        *FACT_KEYS,
        *catalogue.metrics,
        "stale",
        "notes",
    ]


def rows_frame(
    rows: list[Row],
    results: Results,
    audited: Mapping[str, list[str]],
    evidence_link: Callable[[Result], str],
) -> pd.DataFrame:
    """Each row's result, with what only a table's cells need."""

    def each(value_of: Callable[[Row], object]) -> pd.Series:
        return pd.Series([value_of(row) for row in rows], dtype=object)

    catalogue = results.project.catalogue
    frame = results.frame.loc[[row.result for row in rows]].reset_index(drop=True)
    frame = frame.assign(
        name=each(lambda row: row.name),
        stale=each(lambda row: row.stale).astype(bool),
        notes=each(lambda row: [*notes_of(row), *audited.get(row.result.id, ())]),
    )
    return frame[[*downloaded(catalogue), "family"]].assign(
        model_label=each(lambda row: model_label(row.result, catalogue)),
        system_label=each(lambda row: system_label(row.result, catalogue)),
        link=each(lambda row: evidence_link(row.result) if row.run else row.result.source),
        printed=each(lambda row: row.result.printed if isinstance(row.result, Cited) else {}),
        bracketed=each(lambda row: row.result.bracketed if isinstance(row.result, Cited) else {}),
    )


def records_of(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """With None for what is unknown."""
    cells = frame.to_numpy(object, copy=True)
    cells[pd.isna(cells)] = None
    return [dict(zip(frame.columns.tolist(), row, strict=True)) for row in cells.tolist()]


def family_of(frame: pd.DataFrame) -> str:
    return "rl" if "family" in frame and len(frame) and (frame["family"] == "rl").all() else "training"


def frame_table(
    known: Mapping[str, Column], frame: pd.DataFrame, columns: Sequence[str] | None = None
) -> Markup:
    """The template filter `table`. Whole result rows always end in their source."""
    family, has_results = family_of(frame), {"link", "printed"} <= set(frame.columns)
    keys = list(columns or (DEFAULT_COLUMNS[family] if has_results else frame.columns))
    choices = {*frame.columns, *(known if has_results else ())}
    for key in keys:
        if key not in choices:
            raise PerfdocsError(f"There is no column '{key}'. {suggest(str(key), map(str, choices))}")
    if has_results and "source" not in keys:
        keys.append("source")
    headings = [known[key].heading_for(family) if key in known else key for key in keys]
    numeric = [known[key].is_numeric if key in known else is_numeric_dtype(frame[key]) for key in keys]
    return markdown.table(headings, [[cell(key, row) for key in keys] for row in records_of(frame)], numeric)


def audit_notes(results: pd.DataFrame, catalogue: Catalogue) -> dict[str, list[str]]:
    """By row id, what the arithmetic of each source's own table says."""
    notes: dict[str, list[str]] = {}
    for _, table in results[results.kind == "cited"].groupby("source"):
        for row, finding in audit_rows(list(table.index), catalogue):
            notes.setdefault(row.id, []).append(f"Shown as published. {finding.message}")
    return notes


def notes_of(row: Row) -> Iterator[str]:
    result = row.result
    if row.stale:
        yield f"{row.name} is stale, as {row.stale}."
    if result.admitted:
        flaw = "fails a check" if row.run and row.run.failed_checks else f"is {result.status}"
        despite = "" if flaw == "is ok" else f", though the run {flaw}"
        yield f"Accepted{despite}: {result.admitted}"
    if len(row.repeats) > 1:
        yield f"The median of {len(row.repeats)} runs{repeat_range(row)}."
    if row.later_failures:
        later = counted(len(row.later_failures), "later run")
        yield f"{later} of this recipe failed; the evidence gives the cause."
    recipe = row.recipe.stored if row.recipe else row.run and row.run.recipe
    written = (recipe["fields"].get("notes") if recipe else None) or []
    yield from [written] if isinstance(written, str) else written
    if result.note:
        yield result.note
    if isinstance(result, Cited) and result.footnote:
        yield f"From the source: {result.footnote}"


def repeat_range(row: Row) -> str:
    for metric in ("tokens_per_s_per_gpu", "step_time_s"):
        values = [value for result in row.repeats if (value := result.figures.get(metric))]
        if len(values) == len(row.repeats):
            low, high = format_number(min(values)), format_number(max(values))
            return f", from {low} to {high} {METRICS[metric].unit}"
    return ""
