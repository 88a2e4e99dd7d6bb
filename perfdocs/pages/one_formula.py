"""Trainers count FLOPs differently, so rows of several trainers show TFLOP/s and MFU by one formula."""

import pandas as pd

from perfdocs.model.facts import is_rl
from perfdocs.results.measured import Measured
from perfdocs.results.standing import Row

_OWN_COUNT = "TFLOP/s and MFU are by this trainer's own count, which may differ from that of the other rows."
# With these, the token rate may count tokens on which no FLOPs were spent.
_UNSURE_TOKENS = ("tokens-are-a-bound", "figures-disagree")


def mixes_trainers(rows: list[Row]) -> bool:
    counted = (row.result for row in rows if row.result.figures.get("tflops_per_gpu"))
    return len({one.facts.get("trainer", one.reader) for one in counted if isinstance(one, Measured)}) > 1


def tflops_by_formula(run: Measured) -> float | None:
    tokens = run.figures.get("training_tokens_per_s_per_gpu" if is_rl(run.facts) else "tokens_per_s_per_gpu")
    if not (tokens and run.flops_per_token) or any(one.code in _UNSURE_TOKENS for one in run.findings):
        return None
    return tokens * run.flops_per_token / 1e12


def by_one_formula(frame: pd.DataFrame, rows: list[Row]) -> pd.DataFrame:
    """`frame` has these rows, in their order."""
    tflops, mfu, notes = (frame[key].tolist() for key in ("tflops_per_gpu", "mfu", "notes"))
    for at, run in enumerate(row.run for row in rows):
        if not run or run.tflops_source != "logged":
            continue
        if computed := tflops_by_formula(run):
            tflops[at], mfu[at] = computed, computed / run.peak_tflops if run.peak_tflops else None
        else:
            notes[at] = [*notes[at], _OWN_COUNT]
    figures = {"tflops_per_gpu": pd.Series(tflops, dtype=float), "mfu": pd.Series(mfu, dtype=float)}
    return frame.assign(**figures, notes=pd.Series(notes, dtype=object))
