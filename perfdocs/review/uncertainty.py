"""Whether a change in speed is more than noise."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# Runs differ by more than their steps suggest: other nodes, other neighbours, another day.
RUN_TO_RUN_NOISE = 0.01
# Student's t for a one-sided 1% chance, by degrees of freedom, or by the nearest count below.
_T_99 = {5: 3.36, 6: 3.14, 7: 3.00, 8: 2.90, 10: 2.76, 15: 2.60, 30: 2.46}
_NORMAL_99 = 2.33

Verdict = Literal["faster", "slower", "same", "inconclusive", "added", "removed"]


@dataclass(frozen=True)
class Sample:
    """One run: its time for a fixed amount of work, and that time's relative error from its steps."""

    time: float
    relative_error: float = 0.0


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    # On the scale of the change: how far noise alone could move it in its direction.
    uncertainty: float


def judge(
    old: Sequence[Sample], new: Sequence[Sample], change: float, tolerance: float, *, is_rate: bool
) -> Judgement:
    """`change` is from the one figure shown for `old` to that for `new`. It is judged as it is printed."""
    margin = min(_margin(old, new), 50)
    uncertainty = math.expm1(margin) if change >= 0 else -math.expm1(-margin)
    printed = round(abs(change), 3)
    verdict: Verdict
    if printed > tolerance + 1e-12:
        is_slower = (change < 0) == is_rate
        verdict = "inconclusive" if printed <= round(uncertainty, 3) else "slower" if is_slower else "faster"
    else:
        verdict = "same" if margin <= max(math.log1p(tolerance), 5 * RUN_TO_RUN_NOISE) else "inconclusive"
    return Judgement(verdict, uncertainty)


def _shown_share(side: Sequence[Sample]) -> float:
    """The variance of the median run over that of one run. It is more than a mean's."""
    return {1: 1, 2: 0.68, 3: 0.45}.get(len(side), math.pi / 2 / len(side))


def _margin(old: Sequence[Sample], new: Sequence[Sample]) -> float:
    """How far apart noise alone can put the two sides, as the logarithm of their ratio."""
    logs = [[math.log(sample.time) for sample in side] for side in (old, new)]
    expected = sum(
        (RUN_TO_RUN_NOISE**2 + statistics.fmean(sample.relative_error**2 for sample in side))
        * _shown_share(side)
        for side in (old, new)
    )
    margin = _NORMAL_99 * math.sqrt(expected)
    if freedom := len(old) + len(new) - 2:
        pooled = sum(statistics.variance(side) * (len(side) - 1) for side in logs if len(side) > 1) / freedom
        observed = pooled * (_shown_share(old) + _shown_share(new))
        # The expected noise counts as four more observations, or two or three repeats could show nothing.
        blended = (freedom * observed + 4 * expected) / (freedom + 4)
        quantile = _T_99[max(known for known in _T_99 if known <= freedom + 4)]
        margin = max(margin, quantile * math.sqrt(blended), _NORMAL_99 * math.sqrt(observed))
    return margin
