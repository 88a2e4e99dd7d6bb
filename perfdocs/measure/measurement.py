"""One run, measured: its facts, window, figures, status and checks."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from perfdocs.logs.launches import Reading
from perfdocs.measure.checks import CheckOutcome, run_check
from perfdocs.measure.figures import Constants, Figures, Statistic, compute_figures, constants_for
from perfdocs.measure.status import Status, judge
from perfdocs.measure.window import FEWEST_WINDOW_REPORTS, Window, positions_in_launch
from perfdocs.model.architecture import Model, model_from_hf_config
from perfdocs.model.catalogue import Catalogue
from perfdocs.model.facts import PROVENANCE_KEYS, Facts, nested_facts, with_catalogue_names
from perfdocs.model.steps import Mask, Steps, column, length, take, usable
from perfdocs.util import limits
from perfdocs.util.files import parse_json, read_text
from perfdocs.util.findings import Finding, error, warning

if TYPE_CHECKING:
    import pandas as pd

WIDE_SPREAD = 0.10
# A log names these in its own way, so a difference from the recipe proves nothing.
_FREE_FORM = ("trainer", "dataset", "backend", *PROVENANCE_KEYS)


@dataclass(frozen=True)
class Method:
    """How to measure, and what is known from outside the log."""

    window: Window = field(default_factory=Window)
    statistic: Statistic = "mean"
    given: Facts = field(default_factory=dict)
    recipe_facts: Facts = field(default_factory=dict)
    recipe_model: Model | None = None
    checks: tuple[str, ...] = ()


@dataclass
class Measurement:
    run: Reading
    method: Method
    facts: Facts
    reports: Steps
    in_window: Mask
    constants: Constants
    figures: Figures
    status: Status
    checks: list[CheckOutcome]
    findings: list[Finding]

    def window_summary(self) -> dict[str, int] | None:
        steps = self.reports["step"][self.in_window]
        return {"first": int(steps[0]), "last": int(steps[-1]), "reports": len(steps)} if len(steps) else None

    def summary(self) -> dict[str, Any]:
        """What `parse --format json` prints."""
        return {
            "source": self.run.name,
            "reader": self.run.reader,
            "status": self.status,
            "reports": length(self.reports),
            "window": self.window_summary(),
            **self.figures.values,
            "tflops_source": self.figures.tflops_source,
            "peak_tflops": self.constants.peak_tflops,
            "stages": self.figures.stages,
            "spread": self.figures.spread,
            "checks": [asdict(check) for check in self.checks],
            "config": nested_facts(self.facts),
            "findings": [finding.as_dict() for finding in self.findings],
        }

    def steps_frame(self) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(self.reports).assign(in_window=self.in_window)
        return frame.astype({name: int for name in ("step", "launch", "covers") if name in frame})


def measure(run: Reading, method: Method, catalogue: Catalogue) -> Measurement:
    facts, findings = _settle_facts(run, method, catalogue)
    reports = run.reports
    in_window = method.window.select(reports)
    window = take(reports, _as_slice(in_window))
    if "global_batch_size" in method.given and "global_batch_size" in window:
        window["global_batch_size"] = np.full(length(window), float(facts["global_batch_size"]))
    constants = constants_for(window, facts, _model_of(facts, method, catalogue), catalogue)
    figures = Figures()
    if length(window) >= FEWEST_WINDOW_REPORTS:
        figures = compute_figures(window, facts, constants, method.statistic)
        memory = column(run.rows, "peak_memory_gib")
        figures.values["peak_memory_gib"] = (
            float(memory[usable(memory)].max(initial=run.peak_memory_gib or 0)) or None
        )
        findings += _doubts(run.name, reports, in_window, method, figures)
    planned = method.given.get("steps") or run.last_planned_step
    status, verdict = judge(run, method.window, length(window), planned)
    checks = [run_check(expression, run.rows, figures.values) for expression in method.checks]
    failed = [
        error("check-failed", f"The check {check.expression} fails: {check.detail.rstrip('.')}.", run.name)
        for check in checks
        if not check.passed
    ]
    findings = [*verdict, *failed, *findings, *run.findings]
    return Measurement(run, method, facts, reports, in_window, constants, figures, status, checks, findings)


def _as_slice(mask: Mask) -> Any:
    """A window without gaps needs no copy of the table."""
    first, count = int(mask.argmax()) if len(mask) else 0, int(mask.sum())
    return slice(first, first + count) if mask[first : first + count].all() else mask


def _settle_facts(run: Reading, method: Method, catalogue: Catalogue) -> tuple[Facts, list[Finding]]:
    """--set wins over the log, and the log over the recipe. Each disagreement is a finding."""
    layers = (("--set", method.given), ("the log", run.facts), ("the recipe", method.recipe_facts))
    facts: Facts = {}
    origins: dict[str, str] = {}
    findings = []
    for origin, layer in layers:
        for key, value in with_catalogue_names(layer, catalogue).items():
            if key not in facts:
                facts[key], origins[key] = value, origin
            elif facts[key] != value and key not in _FREE_FORM:
                message = (
                    f"{key} is {facts[key]} by {origins[key]} and {value} by {origin}; the first is used. "
                    "Correct whichever is wrong."
                )
                findings.append(warning("fact-conflict", message, run.name))
    return facts, findings


def _model_of(facts: Facts, method: Method, catalogue: Catalogue) -> Model | None:
    given = method.given.get("model", "")
    if given.endswith(".json"):
        return model_from_hf_config(
            given, parse_json(read_text(Path(given), limits.YAML_BYTES), given), given
        )
    if method.recipe_model and facts.get("model") == catalogue.model_name(
        method.recipe_facts.get("model", "")
    ):
        return method.recipe_model
    return catalogue.model(facts.get("model")) or (None if given else method.recipe_model)


def _doubts(file: str, reports: Steps, in_window: Mask, method: Method, figures: Figures) -> list[Finding]:
    findings = []
    if not method.window.is_default and (positions_in_launch(reports)[0][in_window] < 2).any():
        message = (
            "The window holds one of a launch's first two reports, which include warm-up. Start it later."
        )
        findings.append(warning("warm-up-in-window", message, file))
    if (variation := figures.spread.get("cv") or 0) > WIDE_SPREAD:
        message = (
            f"The spread of step times in the window is wide: a coefficient of variation of {variation:.1%}. "
            "Look for stalls, run longer, or try --statistic median."
        )
        findings.append(warning("wide-spread", message, file))
    if (mfu := figures.values["mfu"] or 0) > 1:
        message = f"An MFU of {mfu:.0%} is impossible. Check the system, precision, model and GPU count."
        findings.append(warning("impossible-mfu", message, file))
    return findings
