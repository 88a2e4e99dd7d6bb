"""Comparing two rows: the verdict on speed, and what else a reader should know."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from perfdocs.model.facts import DEFAULTS, FACT_KEYS, flatten, generation_batch
from perfdocs.model.metrics import METRICS
from perfdocs.model.settings import LABEL, differing_settings, is_one_name
from perfdocs.recipes.recipe import Change, affects_run, changes
from perfdocs.recipes.schema import DEFAULT_TOLERANCE
from perfdocs.results.load import Result, runs_among
from perfdocs.results.measured import Measured
from perfdocs.results.shown.footnotes import notes_of
from perfdocs.results.shown.rows import Row
from perfdocs.review.learning import Learning
from perfdocs.review.stages import Move, moved_stages, slow_rank_text, stage_text
from perfdocs.review.uncertainty import RUN_TO_RUN_NOISE, Sample, Verdict, judge

# Published figures are rounded, so a smaller change in FLOPs per token means nothing.
_FLOPS_CHANGE = 0.03
# Generated lengths always vary a little.
_LENGTH_CHANGE = 0.05
MEMORY_TOLERANCE = 0.05
# These say what was tested and how it was measured. They are nothing that a run was set to do.
_NO_SETTINGS = {"build", "container", "window", "statistic"}
# A log that states one of these has said how it was set. A batch size may come from its step lines.
_SIZES = {"model", "architecture", "seq_length", "micro_batch_size"}
_WORK = ("gpus", "seq_length", "global_batch_size", "generation.batch_size")


@dataclass
class Comparison:
    verdict: Verdict
    old: Row | None
    new: Row | None
    # The figure that was judged, its relative change, and the noise around that change.
    metric: str | None = None
    change: float | None = None
    uncertainty: float | None = None
    tolerance: float | None = None
    differences: dict[str, Change] = field(default_factory=dict)
    flops_per_token_change: float | None = None
    memory_change: float | None = None
    memory: Literal["same", "more", "less"] | None = None
    # Each stage's seconds, or None on a side that did not log it.
    stages: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)
    moved_stages: list[Move] = field(default_factory=list)
    # These take the runs' steps: see `whole_comparison`.
    learning: Learning | None = None
    loss_gap: float | None = None
    loss_difference: float | None = None
    has_common_steps: bool = False
    learning_reason: str = ""
    learning_cause: str = ""
    notes: list[str] = field(default_factory=list)
    single_run_note: str | None = None
    # Other rows that this one could be compared with, where no one of them is the clear partner.
    candidates: list[Row] = field(default_factory=list)

    @property
    def row(self) -> Row:
        row = self.new or self.old
        assert row is not None
        return row

    @property
    def change_text(self) -> str:
        return "n/a" if self.change is None else f"{self.change:+.1%} \u00b1{self.uncertainty:.1%}"

    @property
    def speed_up(self) -> float | None:
        """How many times as fast the new side is."""
        return (
            None if self.change is None else (1 + self.change) ** (-1 if self.metric == "step_time_s" else 1)
        )

    @property
    def learning_note(self) -> str | None:
        verdict = "the same" if self.learning == "same" else self.learning
        return f"Learning is {verdict}: {self.learning_reason}." if self.learning_reason else None

    @property
    def harm(self) -> Literal["worse", "more memory"] | None:
        """What fails beside speed, unless it is accepted."""
        if self.learning == "worse":
            return "worse"
        return "more memory" if self.memory == "more" and self.is_set_alike else None

    @property
    def is_set_alike(self) -> bool:
        """Two logs that state nothing may have been set in any way."""
        runs = [row and row.run for row in (self.old, self.new)]
        is_known = all(
            run and (run.is_identified or run.settings or run.facts.keys() & _SIZES) for run in runs
        )
        return is_known and self.differences.keys() <= _NO_SETTINGS

    @property
    def seeds(self) -> dict[str, Change]:
        """Those that differ. They make no other benchmark, but do move a loss."""
        old, new = (row.run.incidental_settings if row and row.run else {} for row in (self.old, self.new))
        return {key: pair for key, pair in differing_settings(old, new).items() if key.endswith("seed")}

    @property
    def accepted_slowdown(self) -> str | None:
        runs = runs_among(self.new.repeats if self.new and self.verdict == "slower" else ())
        return next((run.slowdown for run in runs if run.slowdown), None)

    @property
    def accepted(self) -> str | None:
        """The reason of a note. --accept only admits a failed run, so it covers no more than diverging."""
        for run in runs_among(self.new.repeats if self.new else ()):
            if run.slowdown or (run.admitted and (run.admitted != run.accepted or run.status == "diverged")):
                return run.slowdown or run.admitted
        return None

    @property
    def shown_metric(self) -> str:
        has_rate = self.row.result.figures.get("tokens_per_s_per_gpu")
        return self.metric or ("tokens_per_s_per_gpu" if has_rate else "step_time_s")

    def figure(self, side: Row | None) -> float | None:
        return side.result.figures.get(self.shown_metric) if side else None


def compare_rows(old: Row, new: Row, tolerance: float | None = None) -> Comparison:
    """All but learning. A recipe's own tolerance wins over the one given."""
    stored = (new.run and new.run.recipe) or {"fields": {}}
    own = new.recipe.get("tolerance") if new.recipe else stored["fields"].get("tolerance")
    limit = next(value for value in (own, tolerance, DEFAULT_TOLERANCE) if value is not None)
    differences = _differences(old.result, new.result)
    comparison = Comparison("inconclusive", old, new, tolerance=limit, differences=differences)
    _judge_speed(comparison, old, new, limit)
    before, after = old.result, new.result
    note_flops_change(comparison, before, after)
    _judge_memory(comparison, before, after)
    if old.run and new.run and old.run.stages and new.run.stages:
        sides = old.run.stages, new.run.stages
        comparison.stages = {name: (sides[0].get(name), sides[1].get(name)) for name in sides[0] | sides[1]}
        comparison.moved_stages = moved_stages(old.run, new.run)
    if old.run and new.run and (slow_rank := slow_rank_text(old.run, new.run)):
        comparison.notes.append(slow_rank)
    return comparison


def _judge_memory(comparison: Comparison, old: Result, new: Result) -> None:
    change = _ratio(*(one.figures.get("peak_memory_gib") for one in (old, new)))
    # What was allocated does not compare with what was reserved.
    kinds = {one.memory_kind for one in (old, new) if isinstance(one, Measured)} - {None}
    if change is not None and len(kinds) < 2:
        comparison.memory_change = change
        is_same = round(abs(change), 3) <= MEMORY_TOLERANCE
        comparison.memory = "same" if is_same else "more" if change > 0 else "less"
        if comparison.memory == "more" and not (comparison.is_set_alike or comparison.differences):
            comparison.notes.append(
                "The memory may be one rank's, and follow from a setting that a log does not state."
            )


def remarks(comparison: Comparison) -> list[str]:
    """On learning, memory and stages, and then its notes."""
    found = [comparison.learning_note]
    if abs(comparison.memory_change or 0) >= 0.02:
        found.append(f"Peak memory changed by {comparison.memory_change:+.0%}.")
    if comparison.verdict != "same":
        found.append(stage_text(comparison.moved_stages))
    return [*filter(None, found), *comparison.notes]


def add_footnotes(
    comparison: Comparison, audited: Mapping[Result, list[str]], names: tuple[str, str] = ("Old", "New")
) -> None:
    """What a reader should know of either figure, they should know of the comparison."""
    sides = [
        [*filter(None, [row.run and row.run.failure]), *notes_of(row), *audited.get(row.result, ())]
        if row
        else []
        for row in (comparison.old, comparison.new)
    ]
    for note in dict.fromkeys([*sides[0], *sides[1]]):
        side = names[0] if note not in sides[1] else names[1] if note not in sides[0] else "Both"
        comparison.notes.append(f"{side}: {note}")


def note_flops_change(comparison: Comparison, old: Result, new: Result) -> None:
    change = _ratio(flops_per_token(old), flops_per_token(new))
    if change is not None and abs(change) > _FLOPS_CHANGE:
        comparison.flops_per_token_change = change
        comparison.notes.append(
            f"FLOPs per token changed by {change:+.0%} for this model, so TFLOP/s and MFU do not compare: "
            "the formula, the architecture or the length differs."
        )


def _judge_speed(comparison: Comparison, old: Row, new: Row, tolerance: float) -> None:
    def in_all(metric: str) -> bool:
        return all(result.figures.get(metric) for result in (*old.repeats, *new.repeats))

    # TFLOP/s is never used: its formula changes between releases.
    kinds = {one.tokens_counted for one in (*old.repeats, *new.repeats) if isinstance(one, Measured)}
    if is_mixed := {"real", "padded"} <= kinds:
        comparison.notes.append("Only one side counts padding among its tokens, so the rates do not compare.")
    if in_all("tokens_per_s_per_gpu") and not is_mixed:
        metric = "tokens_per_s_per_gpu"
    elif in_all("step_time_s") and not comparison.differences.keys() & set(_WORK):
        metric = "step_time_s"
    else:
        comparison.notes.append("There is no token rate on both sides, and no step time for the same work.")
        return
    power = 1 if metric == "step_time_s" else -1
    sides = [[_sample(result, metric, power) for result in row.repeats] for row in (old, new)]
    change = _ratio(old.result.figures[metric], new.result.figures[metric]) or 0.0
    judgement = judge(sides[0], sides[1], change, tolerance, is_rate=power < 0)
    comparison.verdict, comparison.uncertainty = judgement.verdict, judgement.uncertainty
    comparison.metric, comparison.change = metric, change
    if single := [name for name, side in zip(("old", "new"), sides, strict=True) if len(side) == 1]:
        where = "each side" if len(single) == 2 else f"the {single[0]} side"
        note = f"Only one run on {where}: noise between runs is taken as {RUN_TO_RUN_NOISE:.0%}."
        comparison.single_run_note = note


def _sample(result: Result, metric: str, power: int) -> Sample:
    error = result.spread.get("relative_error") if isinstance(result, Measured) else None
    return Sample((result.figures[metric] or 1) ** power, error or 0.0)


def _ratio(old: float | None, new: float | None) -> float | None:
    return new / old - 1 if old and new else None


def flops_per_token(result: Result) -> float | None:
    rate = "training_tokens_per_s_per_gpu" if result.family == "rl" else "tokens_per_s_per_gpu"
    tflops, tokens = result.figures.get("tflops_per_gpu"), result.figures.get(rate)
    return tflops / tokens if tflops and tokens else None


def _facts(result: Result) -> dict[str, object]:
    facts = {**result.facts, "generation.batch_size": generation_batch(result.facts)}
    settings: dict[str, object] = {key: facts.get(key) for key in FACT_KEYS if key != "steps"}
    if any(key.startswith("parallel.") for key in result.facts):
        # Pages write an unused dimension as 1 or as n/a.
        settings |= {key: facts.get(key) or DEFAULTS.get(key, 1) for key in ("parallel.vp", "parallel.ep")}
    if isinstance(result, Measured):
        settings |= flatten(result.facts.get("architecture", {}), "architecture.")
        settings |= {"container": result.provenance["container"], "build": result.build}
        settings |= {"window": result.window["spec"], "statistic": result.window["statistic"]}
        settings |= result.provenance["environment"]
    else:
        settings["model variant"] = result.printed.get("model", "").partition("(")[2].rstrip(")") or "none"
    return settings


def _differences(old: Result, new: Result) -> dict[str, Change]:
    before, after = _facts(old), _facts(new)
    pairs = {key: (value, after.get(key)) for key, value in before.items()}
    found = {key: pair for key, pair in pairs.items() if None not in pair and pair[0] != pair[1]}
    if "model" in found and is_one_name(*found["model"]):
        del found["model"]
    if old.kind == new.kind == "measured" and len(set(pairs["precision"])) > 1:
        # Some trainers name a precision only where it is not their default.
        found["precision"] = pairs["precision"]
    lengths = [result.figures.get("mean_seq_length") for result in (old, new)]
    if abs(_ratio(*lengths) or 0) > _LENGTH_CHANGE:
        found["mean_seq_length"] = (round(lengths[0] or 0), round(lengths[1] or 0))
    if isinstance(old, Measured) and isinstance(new, Measured) and old.as_run and new.as_run:
        edits = changes(old.as_run, new.as_run)
        found = {key: pair for key, pair in edits.items() if affects_run(key, *pair)} | found
    if "container" in found and found.get("build") == found["container"]:
        del found["build"]
    for key in {**old.labels, **new.labels}:
        if old.labels.get(key) != new.labels.get(key):
            found[LABEL + key] = (old.labels.get(key), new.labels.get(key))
    settings = differing_settings(old.settings, new.settings)
    return found | {key: pair for key, pair in settings.items() if key not in found}


NAMING_FACTS = ("model", "task", "system", "precision", "gpus")
_JUDGED = (
    *("verdict", "metric", "change", "uncertainty", "tolerance"),
    *("flops_per_token_change", "memory_change", "loss_difference"),
)
_HEALTH = ("learning", "loss_gap", "memory")
COMPARISON_COLUMNS = ("name", *NAMING_FACTS, "old_value", "new_value", *_JUDGED, "variant", *_HEALTH)


def row_record(row: Row | None) -> dict[str, Any] | None:
    if row is None:
        return None
    identity = {key: getattr(row.result, key) for key in ("id", "name", "release", "build", "kind")}
    return identity | {"runs": len(row.repeats)} | {name: row.result.figures.get(name) for name in METRICS}


def comparison_record(comparison: Comparison) -> dict[str, Any]:
    return {
        "name": comparison.row.name,
        "variant": comparison.row.variant,
        **{key: comparison.row.result.facts.get(key) for key in NAMING_FACTS},
        **{key: getattr(comparison, key) for key in (*_JUDGED, *_HEALTH, "stages", "accepted")},
        "metric": comparison.shown_metric,
        "speed_up": comparison.speed_up,
        "old_value": comparison.figure(comparison.old),
        "new_value": comparison.figure(comparison.new),
        "old": row_record(comparison.old),
        "new": row_record(comparison.new),
        "differences": comparison.differences,
        "notes": [*remarks(comparison), *filter(None, [comparison.single_run_note])],
    }
