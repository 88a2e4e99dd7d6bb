"""The rows of a page as a DataFrame, and a DataFrame as a table or a download."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from markupsafe import Markup

from perfdocs.model.catalogue import Catalogue
from perfdocs.model.facts import COUNT_KEYS, FACT_KEYS, generation_batch
from perfdocs.model.metrics import METRICS
from perfdocs.pages import markdown
from perfdocs.pages.columns import COLUMNS, DEFAULT_COLUMNS, cell
from perfdocs.pages.labels import model_label
from perfdocs.pages.row_notes import notes_of
from perfdocs.results.result import Result
from perfdocs.results.standing import Row
from perfdocs.util.findings import PerfdocsError, suggest

DOWNLOADED = ("id", "release", "name", "kind", "source", "build", *FACT_KEYS, *METRICS, "stale", "notes")
_FOR_CELLS = ("family", "model_label", "system_label", "link", "printed", "bracketed", "note_numbers")


def row_record(
    row: Row, catalogue: Catalogue, audited: dict[str, list[str]], evidence_link: Callable[[Result], str]
) -> dict[str, Any]:
    result = row.result
    facts = result.facts | {"generation.batch_size": generation_batch(result.facts)}
    return {
        **{key: getattr(result, key) for key in ("id", "release", "kind", "source", "build", "family")},
        **{key: facts.get(key) for key in FACT_KEYS},
        **{name: result.figures.get(name) for name in METRICS},
        "name": row.name,
        "mfu": result.mfu(catalogue),
        "stale": bool(row.stale),
        "notes": [*notes_of(row), *audited.get(result.id, ())],
        "model_label": model_label(result, catalogue),
        "system_label": catalogue.system_label(result.facts["system"]) if "system" in facts else None,
        "link": result.source if result.citation else evidence_link(result),
        "printed": result.citation.printed if result.citation else {},
        "bracketed": result.citation.bracketed if result.citation else {},
        "note_numbers": [],
    }


def as_frame(records: list[dict[str, Any]]) -> pd.DataFrame:
    types: dict[str, Any] = (
        dict.fromkeys(COUNT_KEYS, "Int64") | dict.fromkeys(METRICS, "float64") | {"stale": bool}
    )
    return pd.DataFrame(
        {
            key: pd.Series([record[key] for record in records], dtype=types.get(key, object))
            for key in (*DOWNLOADED, *_FOR_CELLS)
        }
    )


def family_of(frame: pd.DataFrame) -> str:
    return "rl" if "family" in frame and len(frame) and (frame["family"] == "rl").all() else "training"


def frame_table(frame: pd.DataFrame, columns: Sequence[str] | None = None) -> Markup:
    """The template filter `table`. Whole result rows always end in their source."""
    family, has_results = family_of(frame), {"link", "printed"} <= set(frame.columns)
    keys = list(columns or (DEFAULT_COLUMNS[family] if has_results else frame.columns))
    known = {*frame.columns, *(COLUMNS if has_results else ())}
    for key in keys:
        if key not in known:
            raise PerfdocsError(f"There is no column '{key}'. {suggest(str(key), map(str, known))}")
    if has_results and "source" not in keys:
        keys.append("source")
    records: list[Any] = frame.to_dict("records")
    return markdown.table(
        [Markup(COLUMNS[key].heading_for(family)) if key in COLUMNS else key for key in keys],
        [[cell(key, record) for key in keys] for record in records],
        [
            COLUMNS[key].is_numeric if key in COLUMNS else pd.api.types.is_numeric_dtype(frame[key])
            for key in keys
        ],
    )


def download_record(record: dict[str, Any]) -> dict[str, Any]:
    return {key: record[key] for key in DOWNLOADED}
