"""Footnotes for rows of one table that would differ only in their figures."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import pandas as pd

from perfdocs.model.facts import FIELDS
from perfdocs.pages.frames import records_of
from perfdocs.pages.wording import Wording
from perfdocs.results.cited import Cited
from perfdocs.results.standing import Row


def telling_notes(
    rows: Sequence[Row], frame: pd.DataFrame, columns: Sequence[str], wording: Wording
) -> list[list[str]]:
    """For each row, what sets it apart from those that look like it. `frame` has the same rows."""
    # The table adds the last two by itself where they differ.
    keys = [key for key in columns if key in wording.columns and key not in wording.catalogue.metrics]
    keys = [*(key for key in keys if key != "source"), "task", "fp8_scaling"]
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for at, record in enumerate(records_of(frame) if len(rows) > 1 else ()):
        kind = record["kind"] if wording.settings.source_column else None
        alike[kind, *(wording.cell(key, record) for key in keys)].append(at)
    notes: list[list[str]] = [[] for _ in rows]
    for places in (places for places in alike.values() if len(places) > 1):
        for at, words in zip(places, _differences([rows[at] for at in places], wording), strict=True):
            # Such a row has a footnote on this already.
            notes[at] += [f"{words}."] if words and not rows[at].apart else []
    return notes


def _differences(rows: list[Row], wording: Wording) -> list[str]:
    """Where a row came from is told only if nothing else differs."""
    for stated in ([_stated(row, wording) for row in rows], list(map(_origin, rows))):
        differing = {key for own in stated for key in own if len({other.get(key) for other in stated}) > 1}
        if differing:
            return ["; ".join(f"{key}: {own[key]}" for key in own if key in differing) for own in stated]
    return [""] * len(rows)


def _stated(row: Row, wording: Wording) -> dict[str, str]:
    known = (key for key in FIELDS if key in row.result.facts and key != "steps")
    stated = {FIELDS[key].heading: str(wording.words(key, row.result)) for key in known}
    return stated | (row.result.other_cells if isinstance(row.result, Cited) else {})


def _origin(row: Row) -> dict[str, str]:
    if isinstance(row.result, Cited):
        return {"Cited from": row.result.source}
    return {"Recipe": row.name} if row.result.recipe else {}
