"""The whole comparison of two rows: with their steps, it also says whether the new one still learns."""

import re
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from perfdocs.model.settings import is_one_name
from perfdocs.model.stated import is_description
from perfdocs.model.steps import Steps
from perfdocs.project.project import Project
from perfdocs.project.settings import LOSS_TOLERANCE
from perfdocs.results.load import runs_among
from perfdocs.results.measured import STEPS_FILE, Measured
from perfdocs.results.shown.rows import Row
from perfdocs.results.steps_file import read_steps
from perfdocs.review.learning import (
    NOT_COMPARABLE,
    Curves,
    Learned,
    curves_of,
    judge_losses,
    judge_rewards,
    mean_curves,
)
from perfdocs.review.verdict import Comparison, compare_rows

_LESSON = ("model", "task", "seq_length", "global_batch_size", "generation.batch_size")
# Under whatever section a trainer keeps them.
_DATA = ("dataset", "dataset_name", "data_path", "train_data_path", "train_files", "mock_data")
# All but the one that names the data set of a file such as gsm8k/train.parquet.
_FOLDERS = re.compile(r"[^\s,'\[/]{0,200}+/(?!(?:train|test|val)[^/\s,]*+(?!/))")


def whole_comparison(old: Row, new: Row, project: Project) -> Comparison:
    add_learning(comparison := compare_rows(old, new), project)
    return comparison


def add_learning(
    comparison: Comparison, project: Project | None, unstored: Mapping[Measured, Steps] | None = None
) -> None:
    if not (comparison.old and comparison.new):
        return
    old, new = (runs_among(row.repeats) for row in (comparison.old, comparison.new))
    learned = Learned(NOT_COMPARABLE, reason="a cited or pruned result has no steps")
    olds, news = (
        {run: _steps(run, project, unstored or {}) for run in side if run.has_steps} for side in (old, new)
    )
    if olds and news:
        name, judge = ("reward", judge_rewards) if new[0].family == "rl" else ("loss", judge_losses)
        tolerance = project.settings.loss_tolerance if project else LOSS_TOLERANCE
        pairs = {run: [curves_of(one, own, name) for one in olds.values()] for run, own in news.items()}
        common, learned = _judged(pairs, lambda curves: judge(curves, tolerance))
        comparison.has_common_steps = len(common.steps) > 0
        losses = [
            one if name == "loss" else curves_of(steps, news[run], "loss")
            for run, own in pairs.items()
            for steps, one in zip(olds.values(), own, strict=True)
        ]
        comparison.loss_difference = _largest_gap(mean_curves(losses))
    if others := ", ".join(_other_lessons(comparison)):
        learned = Learned(NOT_COMPARABLE, reason=f"the runs differ in {others}")
    repeats = [*new, *(run for run in comparison.new.later_failures if run.build_key == new[0].build_key)]
    diverged = [run for run in repeats if run.status == "diverged"]
    if diverged and not any(run.status == "diverged" for run in old):
        which = f"the new run {diverged[0].id}" if repeats[1:] else "the new run"
        learned = Learned("worse", None if repeats[1:] else learned.gap, f"{which} diverged", "diverged")
    comparison.learning, comparison.loss_gap = learned.verdict, learned.gap
    comparison.learning_reason, comparison.learning_cause = learned.reason, learned.cause


def _judged(
    pairs: Mapping[Measured, list[Curves]], judge: Callable[[Curves], Learned]
) -> tuple[Curves, Learned]:
    """`pairs` holds each new run against each old one."""
    every = [one for own in pairs.values() for one in own]
    # A repeat that logs no loss must not silence the others.
    curves = mean_curves([one for one in every if len(one.steps)] or every)
    learned = judge(curves)
    if len(pairs) > 1 and learned.verdict != "worse":
        # A mean would thin out one run's spike or stall.
        for run, own in pairs.items():
            if all(judge(one).verdict == "worse" for one in own):
                alone = judge(own[0])
                return curves, Learned(
                    "worse", learned.gap, f"in run {run.id} {alone.reason}", alone.cause or "one repeat"
                )
    return curves, learned


def _steps(run: Measured, project: Project | None, unstored: Mapping[Measured, Steps]) -> Steps:
    if run in unstored or not project:
        return unstored[run]
    return stored_steps(run, project)


def stored_steps(run: Measured, project: Project) -> Steps:
    """None of them, where they were pruned."""
    if not run.has_steps:
        return {"step": np.empty(0), "in_window": np.empty(0)}
    return read_steps(project.root / run.path / STEPS_FILE)


def _other_lessons(comparison: Comparison) -> Iterator[str]:
    """The differences that give a healthy run another curve."""
    for key, pair in comparison.differences.items():
        if key.rpartition(".")[2] in _DATA:
            # The same data may lie in another folder.
            old, new = (_FOLDERS.sub("", str(one).rstrip("/")) for one in pair)
            differs = old != new and not is_one_name(old, new)
        elif key.startswith("architecture."):
            # Tensor parallelism pads the vocabulary, and so moves a model's description too.
            differs = key != "architecture.vocab"
        else:
            differs = key in _LESSON and not (
                key == "model" and any(is_description(str(one)) for one in pair)
            )
        if differs and None not in pair:
            yield key


def _largest_gap(curves: Curves) -> float | None:
    """Between the two losses at one step, relative to the old run's mean."""
    known = np.isfinite(curves.old) & np.isfinite(curves.new)
    scale = np.abs(curves.old[known]).mean() if known.any() else 0
    return float(np.abs(curves.new[known] - curves.old[known]).max() / scale) if scale else None
