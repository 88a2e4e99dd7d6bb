"""What else differed where a row's speed changed, and changes that many rows share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from perfdocs.model.metrics import format_number
from perfdocs.recipes.recipe import Change, as_launched, run_changes
from perfdocs.results.measured import Measured
from perfdocs.review.history import Point, Shift, Trend
from perfdocs.review.stages import Move
from perfdocs.review.verdict import NAMING_FACTS, compare_rows

_MEMORY_CHANGE = 0.02


@dataclass
class Causes:
    recipe_edits: dict[str, Change]
    differences: dict[str, Change]
    stages: list[Move]


def run_at(point: Point) -> Measured:
    assert point.row and point.row.run
    return point.row.run


def causes_of(shift: Shift) -> Causes:
    assert shift.before.row and shift.after.row
    old, new = run_at(shift.before), run_at(shift.after)
    was, now = (run.recipe and as_launched(run.recipe) for run in (old, new))
    edits = run_changes(was, now, new.harmless) if was and now else {}
    comparison = compare_rows(shift.before.row, shift.after.row)
    differences = {
        key: pair for key, pair in comparison.differences.items() if key not in (*edits, "build", "container")
    }
    if abs(comparison.memory_change or 0) >= _MEMORY_CHANGE:
        sizes = [f"{format_number(run.figures['peak_memory_gib'] or 0)} GiB" for run in (old, new)]
        differences["peak memory"] = (sizes[0], sizes[1])
    return Causes(edits, differences, [] if shift.comparison else comparison.moved_stages)


def together(trends: Sequence[Trend], order: Sequence[str]) -> list[list[tuple[Trend, Shift]]]:
    """The shifts of each build and verdict, the latest build first."""
    groups: dict[tuple[str, str], list[tuple[Trend, Shift]]] = {}
    for trend in trends:
        for shift in trend.shifts:
            groups.setdefault((shift.after.build, shift.verdict), []).append((trend, shift))
    places = {build: place for place, build in enumerate(order)}
    return [groups[key] for key in sorted(groups, key=lambda key: (-places[key[0]], key[1]))]


def _side(point: Point) -> dict[str, Any]:
    run = run_at(point)
    known = {key: run.provenance.get(key) for key in ("commit", "container")}
    return {"build": point.build, "date": point.day, "id": run.id, **known}


def _shift_record(shift: Shift) -> dict[str, Any]:
    causes = causes_of(shift)
    return {
        "build": shift.after.build,
        **{key: getattr(shift, key) for key in ("change", "verdict", "holds", "accepted", "old", "new")},
        "before": _side(shift.before),
        "after": _side(shift.after),
        "recipe_edits": causes.recipe_edits,
        "differences": causes.differences,
        "stage": dict(zip(("name", "old", "new"), causes.stages[0], strict=True)) if causes.stages else None,
        **{key: getattr(shift.comparison, key, None) for key in ("learning", "loss_gap", "memory")},
    }


def trend_record(trend: Trend) -> dict[str, Any]:
    return {
        "name": trend.name,
        "variant": trend.variant,
        **{key: trend.latest.facts.get(key) for key in NAMING_FACTS},
        "metric": trend.metric,
        "builds": [
            {
                "build": point.build,
                "date": point.day,
                "value": point.value,
                "id": point.row and point.row.result.id,
                "outlier": point.is_outlier,
                "gap": point.gap,
            }
            for point in trend.points
        ],
        "changes": list(map(_shift_record, trend.shifts)),
        "outliers": list(map(_shift_record, trend.outliers)),
    }
