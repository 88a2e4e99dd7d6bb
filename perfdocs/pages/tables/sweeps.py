"""Rows that differ only in their layout or their size: the best of them, and how they scale."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from perfdocs.model.catalogue import Catalogue
from perfdocs.model.facts import DEFAULTS, generation_batch
from perfdocs.pages.charts.data import Lines
from perfdocs.pages.labels import model_label, platform_label, row_label
from perfdocs.results.load import Result
from perfdocs.results.measured import Measured
from perfdocs.results.shown.editions import Edition
from perfdocs.results.shown.rows import Row
from perfdocs.util.findings import counted

_RATE = "tokens_per_s_per_gpu"
_WORK = (
    "model",
    "task",
    "system",
    "precision",
    "generation.precision",
    "generation.off_policy_steps",
    "seq_length",
)


@dataclass(frozen=True)
class Scaling:
    efficiency: float
    # "weak" where the batch grows with the GPUs, "strong" where it stays, or else "base".
    kind: str
    base: Row


def _work(result: Result) -> Hashable:
    """Of a result whose model or system is unknown, nothing else is known to do the same work."""
    if not result.facts.keys() >= {"model", "system", "gpus"}:
        return result
    return result.kind, result.model_variant, *(result.facts.get(key, DEFAULTS.get(key)) for key in _WORK)


def _batch(result: Result) -> int | None:
    return generation_batch(result.facts) or result.facts.get("global_batch_size")


def _by_work(rows: Sequence[Row]) -> list[list[Row]]:
    groups: dict[Hashable, list[Row]] = {}
    for row in rows:
        groups.setdefault(_work(row.result) if row.result.figures.get(_RATE) else row, []).append(row)
    return list(groups.values())


def _merit(row: Row) -> tuple[bool, float]:
    return not row.stale, row.result.figures.get(_RATE) or 0


def best_layouts(rows: Sequence[Row]) -> list[Row]:
    """For each work and GPU count, the row with the highest token rate. A current one beats a stale one."""
    best = {
        max((other for other in group if other.result.facts.get("gpus") == gpus), key=_merit)
        for group in _by_work(rows)
        for gpus in {row.result.facts.get("gpus") for row in group}
    }
    return [row for row in rows if row in best]


def with_bases(rows: Sequence[Row], shown: Sequence[Row], scaled: dict[Row, Scaling]) -> list[Row]:
    """A base with another batch may not be the fastest of its size, and a reader must still find it."""
    wanted = {*shown, *(scaled[row].base for row in shown if row in scaled)}
    return [row for row in rows if row in wanted]


def with_scaling(
    frame: pd.DataFrame, rows: Sequence[Row], scaled: dict[Row, Scaling], catalogue: Catalogue
) -> pd.DataFrame:
    def each(value_of: Callable[[Scaling], object], dtype: type = object) -> pd.Series:
        return pd.Series([value_of(scaled[row]) if row in scaled else None for row in rows], dtype=dtype)

    # A project's own metric may have this name.
    efficiency = frame.get("scaling_efficiency", each(lambda one: one.efficiency, float))
    bases = each(lambda one: None if one.kind == "base" else _base_label(one.base, catalogue))
    return frame.assign(scaling=each(lambda one: one.kind), scaling_efficiency=efficiency, scaling_base=bases)


def _base_label(base: Row, catalogue: Catalogue) -> str:
    """Labels count only GPUs, and here the count is what matters."""
    label, facts = row_label(base, catalogue), base.result.facts
    return f"{label}, {counted(facts['gpus'], 'device')}" if facts["system"] == "cpu" else label


def failed_runs(edition: Edition) -> list[Measured]:
    """The last run of each recipe that has no row, and each failed run that has no name."""
    shown = {one.name for row in edition.rows for one in (row, *row.repeats)}
    failed = (
        one for one in edition.results if isinstance(one, Measured) and one.is_live and not one.is_passing
    )
    last = {(run.name, "" if run.recipe or run.is_named else run.id): run for run in failed}
    return [
        run
        for (name, alone), run in sorted(last.items(), key=lambda pair: pair[0])
        if alone or name not in shown
    ]


def scalings(rows: Sequence[Row]) -> dict[Row, Scaling]:
    """A row is held to the best row of the fewest GPUs that has its batch, in all or for each GPU."""
    found: dict[Row, Scaling] = {}
    for group in (group for group in _by_work(rows) if len(group) > 1):
        group = sorted(group, key=lambda row: (-row.result.facts["gpus"], _merit(row)), reverse=True)
        for row in group:
            kinds = ((base, _kind(base.result, row.result)) for base in group)
            if pair := next(((base, kind) for base, kind in kinds if kind), None):
                found[row] = Scaling(_merit(row)[1] / _merit(pair[0])[1], pair[1], pair[0])
                found.setdefault(pair[0], Scaling(1, "base", pair[0]))
    return found


def _kind(base: Result, other: Result) -> str:
    (small, large), batches = (one.facts["gpus"] for one in (base, other)), (_batch(base), _batch(other))
    if small >= large or not (batches[0] and batches[1]):
        return ""
    return (
        "strong" if batches[0] == batches[1] else "weak" if batches[0] * large == batches[1] * small else ""
    )


def scaling_charts(scaled: dict[Row, Scaling], catalogue: Catalogue) -> Iterator[Lines]:
    """One for each model and kind, with the best row of each size."""
    charts: dict[tuple[str, str], dict[Row, dict[int, float]]] = {}
    for row, one in scaled.items():
        if one.kind != "base":
            lines = charts.setdefault((model_label(row.result, catalogue), one.kind), {})
            points, gpus = (
                lines.setdefault(one.base, {one.base.result.facts["gpus"]: 100.0}),
                row.result.facts["gpus"],
            )
            points[gpus] = max(points.get(gpus, 0), 100 * one.efficiency)
    for (model, kind), lines in sorted(charts.items()):
        sizes = sorted({gpus for points in lines.values() for gpus in points})
        series, words = [], []
        for base, points in lines.items():
            label, own = (
                f"{platform_label(base.result.facts, catalogue)}, from batch {_batch(base.result)}",
                sorted(points),
            )
            series.append(
                (label, tuple(float(sizes.index(one)) for one in own), tuple(map(points.__getitem__, own)))
            )
            words.append(f"{label}: {points[own[-1]]:.0f}% on {own[-1]:,} GPUs")
        title = f"{model}: {kind} scaling"
        yield Lines(
            title,
            f"{title}. {'; '.join(words)}.",
            "GPUs",
            "Efficiency (%)",
            tuple(series),
            tuple(map(str, sizes)),
        )
