"""The footnotes of a row: all that a reader should know before trusting its figures."""

from collections.abc import Iterator

import pandas as pd

from perfdocs.model.catalogue import Catalogue
from perfdocs.model.metrics import METRICS, format_number
from perfdocs.pages.labels import counted
from perfdocs.results.cited import Cited
from perfdocs.results.standing import Row
from perfdocs.review.audit import audit_rows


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
        yield (
            f"{counted(len(row.later_failures), 'later run')} of this recipe failed; "
            "the evidence gives the cause."
        )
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
            return (
                f", from {format_number(min(values))} to {format_number(max(values))} {METRICS[metric].unit}"
            )
    return ""
