"""Tag-by-step series, as TensorBoard files and the JSON files made from them hold."""

import numpy as np

from perfdocs.frameworks.nemo_rl.tags import interpret_tags
from perfdocs.logs.launches import Launch
from perfdocs.model.facts import clean_facts
from perfdocs.model.steps import Steps, column_name, logged, require_size, usable
from perfdocs.util import limits

TaggedPoints = dict[str, dict[int, float]]


def is_keyed_by_step(tag: str) -> bool:
    return not (tag.startswith("ray/") or tag.endswith((" vs samples", " vs tokens")))


def launch_from_series(series: TaggedPoints) -> Launch:
    series = {tag: points for tag, points in series.items() if is_keyed_by_step(tag)}
    is_nemo = "train_step_timing in s" in series or "reduced_train_loss" in series
    launch = Launch(_table(series, first_step=0 if is_nemo else 1))
    if any(tag.startswith("timing/train/") for tag in series):
        interpret_tags(launch, rounding=0)
    elif is_nemo:
        launch.facts["trainer"] = "nemo"
    elif any(tag.startswith("loss_metrics/") for tag in series):
        launch.facts["trainer"] = "torchtitan"
    for name, fact in (("global_batch_size", "global_batch_size"), ("world-size", "gpus")):
        if name in launch.rows:
            for value in launch.rows[name][usable(launch.rows[name])][-1:].tolist():
                launch.facts |= clean_facts({fact: value})
    return launch


def _table(series: TaggedPoints, first_step: int) -> Steps:
    steps = sorted({step for points in series.values() for step in points if 0 <= step < limits.LARGEST_STEP})
    require_size(len(steps), len(series))
    table = {"step": np.array(steps, float) + (1 - first_step)}
    for tag, points in series.items():
        name, factor = column_name(tag)
        if name in table:
            name, factor = tag if tag not in table else f"log/{tag}", 1
        table[name] = np.array(
            [logged(points[step] * factor) if step in points else np.nan for step in steps]
        )
    return table
