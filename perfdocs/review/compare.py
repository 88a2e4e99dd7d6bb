"""Pairing the rows of two releases or builds."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from perfdocs.model.catalogue import spelling_free
from perfdocs.model.facts import generation_batch
from perfdocs.results.editions import Results
from perfdocs.results.load import Result
from perfdocs.results.measured import STEPS_FILE
from perfdocs.results.standing import Row, standing
from perfdocs.results.steps_file import read_steps
from perfdocs.review.verdict import Comparison, compare_rows, flops_per_token, note_flops_change
from perfdocs.util.findings import Finding, PerfdocsError, suggest, warning


def workload_key(result: Result) -> tuple[Hashable, ...]:
    """Model, task, system, precision and size."""
    facts = result.facts
    task = facts.get("task") or ("grpo" if result.family == "rl" else "pretrain")
    model = spelling_free(facts.get("model", ""))
    sizes = (facts.get("gpus"), facts.get("generation.off_policy_steps") or 0)
    return (model, task, facts.get("system"), facts.get("precision"), *sizes)


def _with_batch(result: Result) -> Hashable:
    facts = result.facts
    batches = facts.get("global_batch_size"), generation_batch(facts)
    return workload_key(result), facts.get("seq_length"), batches


# From the surest way to tell that two rows are the same benchmark to the loosest.
_KEYS: tuple[Callable[[Row], Hashable], ...] = (
    lambda row: row.name,
    lambda row: row.run and row.run.fingerprint,
    lambda row: _with_batch(row.result),
    lambda row: (workload_key(row.result), row.result.facts.get("seq_length")),
    lambda row: workload_key(row.result),
)


def pair_rows(old: list[Row], new: list[Row]) -> list[tuple[Row | None, Row | None]]:
    partners: dict[int, Row] = {}
    unpaired = list(old)
    for rank, key_of in enumerate(_KEYS):
        waiting: dict[Hashable, list[Row]] = {}
        for row in unpaired:
            waiting.setdefault(key_of(row), []).append(row)
        for row in new:
            key = key_of(row) if id(row) not in partners else None
            # Two recipes that both still exist are two benchmarks, however alike.
            fits = [one for one in waiting.get(key, ()) if rank < 2 or not (one.recipe and row.recipe)]
            if key is not None and fits:
                partners[id(row)] = fits[0]
                waiting[key] = [one for one in waiting[key] if one is not fits[0]]
        taken = {id(row) for row in partners.values()}
        unpaired = [row for row in unpaired if id(row) not in taken]
    return [*((partners.get(id(row)), row) for row in new), *((row, None) for row in unpaired)]


def compare_sides(
    results: Results, old: str, new: str, tolerance: float | None
) -> tuple[list[Comparison], list[Finding]]:
    """Each side is a release, or RELEASE@BUILD."""
    frames, rows = [_side(results, side) for side in (old, new)], []
    for side, frame in zip((old, new), frames, strict=True):
        rows.append([replace(r, recipe=results.book.recipes.get(r.name)) for r in standing(frame, None)])
        if not rows[-1]:
            raise PerfdocsError(f"{side} has no passing result to compare. Run its recipes again.")
    comparisons = compare_releases(rows[0], rows[1], tolerance)
    for comparison in comparisons:
        add_loss_curve(comparison, results.project.root)
    # A benchmark that now crashes would otherwise only look removed.
    removed = frames[1].name.isin([one.row.name for one in comparisons if one.verdict == "removed"])
    return comparisons, [
        warning("failed-run", f"{run.name} has no passing run in {new}. {run.failure}", run.path)
        for run in frames[1].index[removed & ~frames[1].passing]
        if run.is_live
    ]


def _side(results: Results, side: str) -> pd.DataFrame:
    release, has_build, build = side.partition("@")
    results.store.require_release(release)
    frame = results.of_release(release)
    if has_build and build not in (builds := set(frame.build.dropna())):
        raise PerfdocsError(f"Release {release} has no build '{build}'. {suggest(build, builds)}")
    return frame[frame.build == build] if has_build else frame


def compare_releases(old: list[Row], new: list[Row], tolerance: float | None = None) -> list[Comparison]:
    comparisons = [
        compare_rows(a, b, tolerance) if a and b else Comparison("added" if b else "removed", a, b)
        for a, b in pair_rows(old, new)
    ]
    # FLOPs per token do not depend on system or precision, so even a new row can be compared.
    earlier: dict[Hashable, list[Result]] = {}
    for row in old:
        if flops_per_token(row.result) and "model" in row.result.facts:
            earlier.setdefault(_flops_key(row.result), []).append(row.result)
    for comparison in comparisons:
        if comparison.verdict == "added" and (peers := earlier.get(_flops_key(comparison.row.result))):
            typical = sorted(peers, key=lambda peer: flops_per_token(peer) or 0)[len(peers) // 2]
            note_flops_change(comparison, typical, comparison.row.result)
    return comparisons


def _flops_key(result: Result) -> Hashable:
    return workload_key(result)[:2], result.facts.get("seq_length")


def add_loss_curve(comparison: Comparison, root: Path) -> None:
    """The largest gap between the two loss curves over their common steps, relative to the old loss."""
    sides = [row.run for row in (comparison.old, comparison.new) if row and row.run]
    curves = [read_steps(root / result.path / STEPS_FILE) for result in sides] if len(sides) == 2 else []
    if not curves or not all("loss" in curve for curve in curves):
        return
    steps, here, there = np.intersect1d(curves[0]["step"], curves[1]["step"], return_indices=True)
    old, new = curves[0]["loss"][here], curves[1]["loss"][there]
    known = np.isfinite(old) & np.isfinite(new)
    scale = np.abs(old[known]).mean() if known.any() else 0
    if not scale:
        return
    gaps = np.abs(new - old)[known] / scale
    comparison.loss_difference = float(gaps.max())
    # A policy's loss hovers around zero, so a relative gap says little there.
    if gaps.max() >= 0.01 and sides[0].family != "rl":
        comparison.notes.append(
            f"The loss curves differ by up to {gaps.max():.1%} (step {steps[known][gaps.argmax()]:.0f}), "
            f"and end at {old[known][-1]:.4g} and {new[known][-1]:.4g}."
        )
