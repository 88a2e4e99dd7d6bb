"""Where a series moved to another level for good, and which of its points are only outliers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from perfdocs.model.steps import Values

SMALLEST_CHANGE = 0.02
CONFIRMING_POINTS = 3
# The rest are in units of the series' own noise.
_PRICE_OF_A_CHANGE = 6.5
# Below that price, so that one or two points never pay for a level of their own in mid-series.
_MOST_FOR_A_POINT = 6.0
_OUTLIER = 4.0
_LEAST_NOISE = 0.002


@dataclass
class Levels:
    """Positions count from 0 in the series that was given."""

    # The first position of each level, and its median.
    starts: list[int]
    medians: list[float]
    outliers: list[int] = field(default_factory=list)
    # Where a drop begins that only the last point or two show.
    unconfirmed: int | None = None


def find_levels(speeds: Sequence[float]) -> Levels:
    """`speeds` are positive, and higher is better."""
    if len(speeds) == 1:
        return Levels([0], [speeds[0]])
    values = np.log(np.asarray(speeds, float))
    noise = _noise(values)
    starts = _merged(values, _cheapest_starts(values / noise))
    medians = _medians(values, starts)
    offsets = values - np.repeat(medians, np.diff([*starts, len(values)]))
    bound = max(_OUTLIER * noise, SMALLEST_CHANGE)
    outliers = np.flatnonzero(np.abs(offsets) > bound).tolist() if len(values) > CONFIRMING_POINTS else []
    end = len(values)
    while end - 1 in outliers and offsets[end - 1] < 0 and len(values) - end < CONFIRMING_POINTS - 1:
        end -= 1
    levels = Levels(starts, np.exp(medians).tolist(), [at for at in outliers if at < end])
    levels.unconfirmed = end if end < len(values) else None
    return levels


def _noise(values: Values) -> float:
    """From the steps between neighbours, which neither a change nor a few outliers move much."""
    gaps = np.abs(np.diff(values))
    # For normal noise, the median gap is 0.954 standard deviations.
    return max(float(np.median(gaps)) / 0.954 if len(gaps) else 0, _LEAST_NOISE)


def _cheapest_starts(values: Values) -> list[int]:
    """The cheapest levels, where a point costs its distance from its level, and a change has a price."""
    candidates = np.unique(np.round(values * 4) / 4)
    costs, began = np.zeros(len(candidates)), np.zeros(len(candidates), int)
    last_start = []
    for at, value in enumerate(values):
        fresh = costs.min() + _PRICE_OF_A_CHANGE
        began[costs > fresh] = at
        costs = np.minimum(costs, fresh) + np.minimum(np.abs(candidates - value), _MOST_FOR_A_POINT)
        last_start.append(int(began[costs.argmin()]))
    starts = [len(values)]
    while starts[-1]:
        starts.append(last_start[starts[-1] - 1])
    return starts[:0:-1]


def _medians(values: Values, starts: list[int]) -> list[float]:
    return [float(np.median(values[start:end])) for start, end in pairwise([*starts, len(values)])]


def _merged(values: Values, starts: list[int]) -> list[int]:
    """Without levels that are too short to trust, or too close to the one before."""
    while len(starts) > 1:
        lengths, changes = (
            np.diff([*starts, len(values)]),
            np.abs(np.expm1(np.diff(_medians(values, starts)))),
        )
        if lengths.min() < CONFIRMING_POINTS:
            del starts[max(1, int(lengths.argmin()))]
        elif changes.min() <= SMALLEST_CHANGE:
            del starts[int(changes.argmin()) + 1]
        else:
            break
    return starts
