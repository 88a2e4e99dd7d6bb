"""How often `compare` is wrong, on seeded runs with correlated steps and 1% noise between runs."""

import numpy as np

from perfdocs.measure.figures import Constants, compute_figures
from perfdocs.recipes.schema import DEFAULT_TOLERANCE
from perfdocs.review.uncertainty import Sample, judge

WINDOW_STEPS, STEP_NOISE, STEP_CORRELATION, RUN_NOISE = 25, 0.02, 0.6, 0.01


def _simulated_run(chance, slowdown):
    shocks = chance.normal(0, STEP_NOISE, WINDOW_STEPS)
    for step in range(1, WINDOW_STEPS):
        shocks[step] = STEP_CORRELATION * shocks[step - 1] + np.sqrt(1 - STEP_CORRELATION**2) * shocks[step]
    seconds = (1 + slowdown) * (1 + chance.normal(0, RUN_NOISE)) * (1 + shocks)
    figures = compute_figures(
        {"step_time_s": seconds, "covers": np.ones(WINDOW_STEPS)}, {}, Constants(), "mean"
    )
    return Sample(figures.values["step_time_s"], figures.spread["relative_error"])


def share_called_slower(slowdown, repeats, trials, seed=0):
    chance = np.random.default_rng(seed)
    sides = (
        [[_simulated_run(chance, shift) for _ in range(repeats)] for shift in (0, slowdown)]
        for _ in range(trials)
    )
    return sum(judge(old, new, DEFAULT_TOLERANCE).verdict == "slower" for old, new in sides) / trials


def run(folder, report):
    for repeats in (1, 3):
        report.at_most(
            f"compare, {repeats} run a side: % false alarms", 100 * share_called_slower(0, repeats, 10_000), 1
        )
        caught = 100 * share_called_slower(0.08, repeats, 10_000)
        report.at_least(f"compare, {repeats} run a side: % of 8% slowdowns caught", caught, 95)
