"""Trainer logs no step time. It is the difference of two readings of a cumulative clock."""

import re

import numpy as np

from perfdocs.logs.console import WALL_CLOCK
from perfdocs.logs.launches import Launch
from perfdocs.model.steps import JOB_RATE, Steps, Values, column, length, logged_names, was_logged
from perfdocs.util.findings import warning

ELAPSED = "elapsed_time"
# Each is a running total over all GPUs.
_TOKEN_COUNTS = ("num_input_tokens_seen", "total_tokens", "num_tokens", "tokens/total")
_DURATION = (
    r"(?:(\d{1,6}) days?, )?(\d{1,6}):(\d\d):(\d\d)"
    r"|(?:(\d{1,6})d ?)?(?:(\d{1,6})h ?)?(?:(\d{1,6})m ?)?(\d{1,9})s"
)
# With fewer ticks than this in a report, rounding shows in the spread.
_FEWEST_TICKS = 10


def seconds_in(text: str) -> float | None:
    """Of '1 day, 0:08:23' or '1m 42s'."""
    if not (found := re.fullmatch(_DURATION, text)):
        return None
    parts = found.groups()[:4] if found[2] else found.groups()[4:]
    return float(sum(int(part or 0) * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=True)))


def clock_of(rows: Steps) -> tuple[str, Values]:
    """The finest clock that the entries with a training loss have: its name, and its seconds."""
    trains, steps, elapsed = was_logged(rows, "loss"), column(rows, "step"), column(rows, ELAPSED)
    mean_times = steps * column(rows, "train_speed(s/it)")
    clocks = {
        WALL_CLOCK: column(rows, WALL_CLOCK),
        "train_speed(iter/s)": steps / column(rows, "train_speed(iter/s)"),
        # After a resume this mean is not over all steps, which the coarser clock shows.
        "train_speed(s/it)": mean_times * (np.nan if (np.abs(mean_times - elapsed)[trains] > 2).any() else 1),
        "train_runtime": column(rows, "train_runtime"),
    }
    found = ((name, clock) for name, clock in clocks.items() if np.isfinite(clock[trains]).any())
    name, clock = next(found, (ELAPSED, elapsed))
    return name, np.where(trains & np.isfinite(clock), clock, np.nan)


def restarts(rows: Steps) -> list[int]:
    """The rows at which the clock begins again while the steps go on, as after a resume."""
    clock = clock_of(rows)[1]
    timed = np.flatnonzero(np.isfinite(clock))
    return list(timed[1:][clock[timed[1:]] < 0.9 * clock[timed[:-1]]].tolist())


def time_steps(launch: Launch, file: str) -> None:
    rows = launch.rows
    name, clock = clock_of(rows)
    if not len(timed := np.flatnonzero(np.isfinite(clock))):
        return
    steps = rows["step"]
    gaps = np.sort(np.diff(steps[timed]))
    launch.log_interval = int(gaps[len(gaps) // 2]) if len(gaps) else launch.log_interval
    # An entry at which the clock has not moved becomes part of the next report.
    highest = np.maximum.accumulate(clock[timed])
    marks = timed[np.diff(highest, prepend=-np.inf) > 0]
    first, ends, starts = marks[0], marks[1:], marks[:-1]

    def per_step(totals: Values) -> Values:
        values = np.full(length(rows), np.nan)
        values[ends] = (totals[ends] - totals[starts]) / (steps[ends] - steps[starts])
        return values

    rows["step_time_s"] = per_step(clock)
    if name != WALL_CLOCK and clock[first] > 0 and steps[first] >= 1 and (len(gaps) or steps[first] == 1):
        rows["step_time_s"][first] = clock[first] / min(steps[first], launch.log_interval or 1)
    counts = (prefix + count for count in _TOKEN_COUNTS for prefix in ("", "train/"))
    if count := next((one for one in counts if (column(rows, one)[timed] > 0).any()), None):
        rows[JOB_RATE] = per_step(rows[count]) / rows["step_time_s"]
    _exclude_evaluations(launch, starts, ends, file)
    if name == ELAPSED and len(ends) and np.median(clock[ends] - clock[starts]) < _FEWEST_TICKS:
        cause = "The clock counts whole seconds, so the window's total holds to a second but its spread is"
        message = f"{cause} not real. For exact times, set report_to to tensorboard."
        launch.findings.append(warning("coarse-step-time", message, file))


def _exclude_evaluations(launch: Launch, starts: np.ndarray, ends: np.ndarray, file: str) -> None:
    """An evaluation follows its step's entry, so its time falls in the next report."""
    rows = launch.rows
    evaluates = np.zeros(length(rows), bool)
    for name in logged_names(rows):
        if name.startswith(("eval_", "eval/")):
            evaluates |= was_logged(rows, name)
    earlier = np.cumsum(evaluates) - evaluates
    rows["excluded"] = np.zeros(length(rows))
    rows["excluded"][ends] = earlier[ends] > earlier[starts]
    if len(ends) and rows["excluded"][ends].all():
        cause = "Every report includes an evaluation, so none is left for the window."
        message = f"{cause} Set logging_steps below eval_steps."
        launch.findings.append(warning("every-step-pauses", message, file))
