"""Reasons to doubt a figure that looks plausible. Each is a warning, and changes no figure."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from perfdocs.logs.launches import Reading
from perfdocs.measure.figures import Figures, step_times
from perfdocs.measure.method import FEWEST_WINDOW_REPORTS, Method, Window, positions_in_launch
from perfdocs.model import steps
from perfdocs.model.catalogue import Catalogue
from perfdocs.model.facts import Facts
from perfdocs.model.steps import Mask, Steps, column, is_report, median, usable, was_logged
from perfdocs.util.findings import Finding, counted, warning

WIDE_SPREAD = 0.10
DRIFT = 0.10
# A loss above this is that of a model that knows nothing, so the run is pre-training whatever its log says.
UNTRAINED_LOSS = 7
IMPOSSIBLE = ("impossible-mfu", "impossible-logged-mfu")
# Each with the value that means 100%.
_LOGGED_MFU = {
    **dict.fromkeys(("logged_mfu_percent", "mfu(%)", "mfu"), 100),
    **dict.fromkeys(("performance/train_fp_utilization", "perf/mfu/actor"), 1),
}
# These bear on what a figure means, so their first sentence is a footnote on its row.
FOOTNOTED = (
    "checkpoint-in-window",
    "profiler-in-window",
    "time-between-steps",
    "tokens-are-a-bound",
    "padding-counted",
    "some-gpus",
    "figures-disagree",
    "other-batch",
    "other-model",
    "partly-quantised",
    "several-speeds",
)


def impossible(
    file: str | None, facts: Facts, figures: Mapping[str, float | None], catalogue: Catalogue
) -> list[Finding]:
    system, tflops = catalogue.system(facts.get("system")), figures["tflops_per_gpu"] or 0
    if (mfu := figures["mfu"] or 0) > 1:
        claim = f"An MFU of {mfu:.0%} is impossible"
    elif system and system.peak_tflops and not system.unrated and tflops > max(system.peak_tflops.values()):
        claim = f"{tflops:,.0f} TFLOP/s is above the peak of {system.label} at any precision"
    else:
        return []
    message = f"{claim}, so the run reaches no table. Check the system, precision, model and GPU count."
    return [warning("impossible-mfu", message, file)]


def impossible_by_log(
    file: str, facts: Facts, figures: Figures, catalogue: Catalogue, window: Steps
) -> list[Finding]:
    """Only where we cannot tell. Trainers divide by the BF16 peak, which a narrower format may pass."""
    can_tell = figures.values["tflops_per_gpu"] and catalogue.peak_tflops(facts.get("system"), "bf16")
    shares = (window[name] / whole for name, whole in _LOGGED_MFU.items() if name in window)
    mfu = max((median(one[usable(one)]) for one in shares if usable(one).any()), default=0)
    if can_tell or mfu <= 1 or facts.get("precision") in ("fp8", "mxfp8", "nvfp4"):
        return []
    message = f"The log's own MFU of {mfu:.0%} is impossible, so the run reaches no table."
    return [
        warning(
            "impossible-logged-mfu", f"{message} If its peak is wrong, give the system and the model.", file
        )
    ]


def without_profiled(
    run: Reading, reports: Steps, in_window: Mask, window: Window
) -> tuple[Mask, list[Finding]]:
    """They stay in a window that a person gave, or that would be left too short."""
    profiled = np.zeros(len(in_window), bool)
    for first, last in run.counting.profiled:
        profiled |= in_window & (reports["step"] >= first) & (reports["step"] - reports["covers"] < last)
    if not len(at := reports["step"][profiled]):
        return in_window, []
    which = f"{counted(len(at), 'report')} under a profiler, from step {at[0]:,.0f} to {at[-1]:,.0f}"
    if window.is_default and (in_window & ~profiled).sum() >= FEWEST_WINDOW_REPORTS:
        return in_window & ~profiled, [
            warning("profiler-left-out", f"The window leaves out {which}.", run.name)
        ]
    message = f"The window holds {which}. A profiler slows a step, so measure without it."
    return in_window, [warning("profiler-in-window", message, run.name)]


def checkpoints_left_out(file: str, reports: Steps, window: Window) -> list[Finding]:
    """The figure is then of a run that does not save, which its evidence should say."""
    if steps.SAVED not in reports or not len(
        at := reports["step"][window.span(reports) & ~window.select(reports)]
    ):
        return []
    more = f" and {len(at) - 1} more" if len(at) > 1 else ""
    cause = f"The window leaves out the report at step {at[0]:,.0f}{more}, whose time includes a checkpoint."
    return [warning("checkpoint-left-out", f"{cause} To count it, give a --window.", file)]


@dataclass
class Doubts:
    run: Reading
    reports: Steps
    in_window: Mask
    window: Steps
    facts: Facts
    figures: Figures

    def findings(self, method: Method) -> list[Finding]:
        with np.errstate(all="ignore"):
            found = [
                *self._warm_up(method),
                *self._spread(),
                *self._drift(),
                *self._saving(),
                *self._stalls(),
                *self._batch(),
                *self._missing(),
                *self._flat_loss(),
            ]
        return [warning(code, message, self.run.name) for code, message in found]

    def _warm_up(self, method: Method) -> Iterator[tuple[str, str]]:
        if not method.window.is_default and (positions_in_launch(self.reports)[0][self.in_window] < 2).any():
            cause = "The window holds one of a launch's first two reports, which include warm-up."
            yield "warm-up-in-window", f"{cause} Start it later."

    def _spread(self) -> Iterator[tuple[str, str]]:
        if (variation := self.figures.spread.get("cv") or 0) > WIDE_SPREAD:
            cause = "The spread of step times in the window is wide:"
            cause += f" a coefficient of variation of {variation:.1%}."
            yield "wide-spread", f"{cause} Look for stalls, run longer, or try --statistic median."

    def _drift(self) -> Iterator[tuple[str, str]]:
        """By medians, so that a stall is no drift. It takes the time for a token, where that is known."""
        rates = (column(self.window, name) for name in steps.RATE_COLUMNS)
        cost = next((1 / rate for rate in rates if usable(rate).any()), step_times(self.window, self.facts))
        cost = cost[usable(cost)]
        if (third := len(cost) // 3) < 2:
            return
        first, middle, last = (median(part) for part in (cost[:third], cost[third:-third], cost[-third:]))
        # The medians lie two thirds of the window apart.
        change, noise = 1.5 * (last - first) / middle, median(np.abs(np.diff(cost))) / middle
        if abs(change) > max(DRIFT, 3 * noise) and min(first, last) <= middle <= max(first, last):
            way = "slower" if change > 0 else "faster"
            cause = f"The run is not steady: it gets about {abs(change):.0%} {way}"
            yield "drift", f"{cause} across the window. Run it longer, or choose a steady --window."

    def _saving(self) -> Iterator[tuple[str, str]]:
        if len(at := self.window["step"][column(self.window, steps.SAVED) > 0]):
            more = f", and so does that of {len(at) - 1} more" if len(at) > 1 else ""
            cause = f"The time of the report at step {at[0]:,.0f} includes a checkpoint{more}."
            yield "checkpoint-in-window", f"{cause} The default window leaves such reports out."

    def _stalls(self) -> Iterator[tuple[str, str]]:
        rows = self.run.rows
        reports, silent = (
            is_report(rows),
            was_logged(rows, "step_time_s") | was_logged(rows, "tokens_per_s_per_gpu"),
        )
        # Some trainers have nothing to time at their first step.
        if len(at := rows["step"][silent & ~reports & (np.cumsum(reports) > 0)]):
            cause = f"From step {at[0]:,.0f} on, {counted(len(at), 'line')} gave a speed of 0 or no number"
            yield "steps-without-speed", f"{cause}, and the figures leave that time out. Check for a stall."

    def _batch(self) -> Iterator[tuple[str, str]]:
        batches, stated = column(self.window, "global_batch_size"), self.facts.get("global_batch_size")
        if stated and (ran := sorted(set(batches[usable(batches)].tolist()))) and ran != [stated]:
            sizes = f"{ran[0]:,.0f}" + (f" to {ran[-1]:,.0f}" if len(ran) > 1 else "")
            cause = f"The window ran at a global batch of {sizes}, and not {stated:,}."
            yield "other-batch", f"{cause} The rate counts the batch that ran. Measure after the ramp-up."

    def _missing(self) -> Iterator[tuple[str, str]]:
        """In a log with a steady interval, a gap is a line that was torn or lost."""
        covers, interval = self.window["covers"], self.run.log_interval or 1
        if (covers == interval).mean() < 0.6 or not (
            gaps := (covers > interval) & (covers % interval == 0)
        ).any():
            return
        if len(at := np.setdiff1d(self.window["step"][gaps] - interval, self.run.rows["step"])):
            more = f", nor in {counted(len(at) - 1, 'more place')}" if len(at) > 1 else ""
            cause = (
                f"There is no whole line for step {at[0]:,.0f}{more}, so the next report stands in for it."
            )
            yield "missing-reports", f"{cause} Give each rank a log of its own."

    def _flat_loss(self) -> Iterator[tuple[str, str]]:
        losses = column(self.run.rows, "loss")
        if len(losses := losses[np.isfinite(losses)]) < 10:
            return
        count, task = len(losses) // 4, self.facts.get("task")
        first, last = losses[:count].mean(), losses[-count:].mean()
        noise = 2 * median(np.abs(np.diff(losses))) * np.sqrt(2 / count)
        if first - last <= noise and (task == "pretrain" or (not task and last > UNTRAINED_LOSS)):
            cause = f"The loss does not fall: it goes from {first:.4g} to {last:.4g}."
            yield "flat-loss", f"{cause} Check the optimizer, the learning rate and the data."
