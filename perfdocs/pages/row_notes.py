"""The footnotes of a row: all that a reader should know before trusting its figures."""

from collections.abc import Iterator

from perfdocs.model.catalogue import Catalogue
from perfdocs.model.metrics import METRICS, format_number
from perfdocs.pages.labels import counted
from perfdocs.results.result import Result
from perfdocs.results.standing import Row
from perfdocs.review.audit import as_published, audit_rows


def audit_notes(results: list[Result], catalogue: Catalogue) -> dict[str, list[str]]:
    """By row id, what the arithmetic of each source's own table says."""
    by_source: dict[str, list[Result]] = {}
    for result in results:
        if result.citation:
            by_source.setdefault(result.source, []).append(result)
    notes: dict[str, list[str]] = {}
    for cited in by_source.values():
        rows = [as_published(result) for result in cited]
        ids = {id(row): result.id for row, result in zip(rows, cited, strict=True)}
        for flag in audit_rows(rows, catalogue):
            notes.setdefault(ids[id(flag.row)], []).append(f"Shown as published. {flag.message}")
    return notes


def notes_of(row: Row) -> Iterator[str]:
    result = row.result
    if row.stale:
        yield f"{row.name} is stale, as {row.stale}."
    if result.accepted:
        flaw = "fails a check" if result.failed_checks else f"is {result.status}"
        despite = "" if flaw == "is ok" else f", though the run {flaw}"
        yield f"Accepted{despite}: {result.accepted}"
    if len(row.repeats) > 1:
        yield f"The median of {len(row.repeats)} runs{repeat_range(row)}."
    if row.later_failures:
        yield (
            f"{counted(len(row.later_failures), 'later run')} of this recipe failed; "
            "the evidence gives the cause."
        )
    fields = row.recipe.stored["fields"] if row.recipe else result.recipe["fields"] if result.recipe else {}
    written = fields.get("notes") or []
    yield from [written] if isinstance(written, str) else written
    if result.note:
        yield result.note
    if result.citation and result.citation.footnote:
        yield f"From the source: {result.citation.footnote}"


def repeat_range(row: Row) -> str:
    for metric in ("tokens_per_s_per_gpu", "step_time_s"):
        values = [value for result in row.repeats if (value := result.figures.get(metric))]
        if len(values) == len(row.repeats):
            return (
                f", from {format_number(min(values))} to {format_number(max(values))} {METRICS[metric].unit}"
            )
    return ""
