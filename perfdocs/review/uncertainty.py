"""Whether a change in speed is more than noise."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# Runs differ by more than their steps suggest: other nodes, other neighbours, another day.
RUN_TO_RUN_NOISE = 0.01
# Student's t for a one-sided 1% chance, by degrees of freedom; past the table it nears the normal's.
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
    # Relative changes in time: 0.08 is 8% slower.
    slowdown: float
    uncertainty: float


def judge(old: Sequence[Sample], new: Sequence[Sample], tolerance: float) -> Judgement:
    logs = [[math.log(sample.time) for sample in side] for side in (old, new)]
    shift = statistics.fmean(logs[1]) - statistics.fmean(logs[0])
    expected = sum(
        (RUN_TO_RUN_NOISE**2 + statistics.fmean(sample.relative_error**2 for sample in side)) / len(side)
        for side in (old, new)
    )
    margin = _NORMAL_99 * math.sqrt(expected)
    if freedom := len(old) + len(new) - 2:
        pooled = sum(statistics.variance(side) * (len(side) - 1) for side in logs if len(side) > 1) / freedom
        observed = pooled * (1 / len(old) + 1 / len(new))
        # The expected noise counts as four more observations, or two or three repeats could show nothing.
        blended = (freedom * observed + 4 * expected) / (freedom + 4)
        quantile = _T_99[max(known for known in _T_99 if known <= freedom + 4)]
        margin = max(margin, quantile * math.sqrt(blended), _NORMAL_99 * math.sqrt(observed))
    beyond = abs(shift) > math.log1p(tolerance) + 1e-12
    verdict: Verdict
    if beyond:
        verdict = "inconclusive" if abs(shift) <= margin else "slower" if shift > 0 else "faster"
    else:
        verdict = "same" if margin <= max(math.log1p(tolerance), 5 * RUN_TO_RUN_NOISE) else "inconclusive"
    return Judgement(verdict, math.expm1(shift), math.expm1(min(margin, 50)))
