"""Time to train: how long a run took to reach a quality target, and a score over several such runs.

Both are kept as series with an axis of their own, so that they are stored and checked as steps are.
"""

import math
from collections.abc import Sequence
from typing import TypedDict

from perfdocs.model.steps import Series

_CLOCK, _RUNS, _RULES = "to_target/clock", "to_target/minutes_of_each_run", "to_target/dropped_and_factor"


class Score(TypedDict):
    runs: int
    olympic_mean_min: float
    scaling_factor: float
    score_min: float


def clock(start: float, reached: float | None) -> Series:
    return {_CLOCK: {0: start} | ({} if reached is None else {1: reached})}


def own_series(series: Series) -> Series:
    return {tag: points for tag, points in series.items() if tag in (_CLOCK, _RUNS, _RULES)}


def started_at(series: Series) -> float | None:
    """None for a run that has no target."""
    return series.get(_CLOCK, {}).get(0)


def minutes(series: Series) -> float | None:
    points = series.get(_CLOCK, {})
    seconds = points.get(1, math.nan) - points.get(0, math.nan)
    return seconds / 60 if 0 < seconds < math.inf else None


def submission(runs: Sequence[float | None], dropped: int, factor: float) -> Series:
    """A run that did not reach the target is kept as 0."""
    return {_RUNS: {number: one or 0.0 for number, one in enumerate(runs)}, _RULES: {0: dropped, 1: factor}}


def score(series: Series) -> Score | None:
    """The olympic mean: without the fastest and the slowest. A run that failed is the slowest."""
    if _RUNS not in series or _RULES not in series:
        return None
    times, (dropped, factor) = (
        sorted(one or math.inf for one in series[_RUNS].values()),
        series[_RULES].values(),
    )
    if not (kept := times[int(dropped) : -int(dropped)]) or kept[-1] == math.inf:
        return None
    mean = sum(kept) / len(kept)
    return Score(runs=len(times), olympic_mean_min=mean, scaling_factor=factor, score_min=mean * factor)


def figures(series: Series) -> dict[str, float | None]:
    scored = score(series)
    return {"time_to_train_min": minutes(series), "score_min": scored["score_min"] if scored else None}
