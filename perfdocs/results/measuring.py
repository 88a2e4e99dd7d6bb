"""From what was read of a run to its facts, window, figures, status and checks."""

from pathlib import Path
from typing import Any

import numpy as np

from perfdocs.logs.launches import Reading
from perfdocs.measure.checks import run_check
from perfdocs.measure.figures import METHOD_VERSION, Figures, added_figures, compute_figures, constants_for
from perfdocs.measure.method import Method
from perfdocs.measure.status import judge
from perfdocs.measure.window import FEWEST_WINDOW_REPORTS, positions_in_launch
from perfdocs.model import to_target
from perfdocs.model.architecture import Model, contradicted_sizes, model_from_hf_config
from perfdocs.model.catalogue import Catalogue
from perfdocs.model.facts import (
    FACT_KEYS,
    PROVENANCE_KEYS,
    TASK_VARIANTS,
    Facts,
    clean_facts,
    flatten,
    with_catalogue_names,
)
from perfdocs.model.flops import FORMULA_VERSION
from perfdocs.model.steps import JOB_RATE, Mask, Steps, column, is_report, length, take, usable
from perfdocs.project.plugins import Plugins
from perfdocs.results.measured import Measured, Provenance, WindowUsed
from perfdocs.util import limits
from perfdocs.util.files import parse_json, read_text
from perfdocs.util.findings import Finding, error, warning
from perfdocs.version import __version__

WIDE_SPREAD = 0.10
# A log names these in its own way, so a difference from the recipe proves nothing.
_FREE_FORM = ("trainer", "dataset", "backend", *PROVENANCE_KEYS)


def every_step(run: Reading, reports: Steps) -> Steps:
    """Also the steps that report no speed, so that a check sees later what it saw at import."""
    in_window = np.zeros(length(run.rows))
    in_window[is_report(run.rows)] = reports["in_window"]
    return run.rows | {"in_window": in_window}


def measure(run: Reading, method: Method, catalogue: Catalogue, plugins: Plugins) -> tuple[Measured, Steps]:
    """Also gives the run's reports, with the window marked."""
    facts, findings = _settle_facts(run, method, catalogue)
    reports = run.reports
    in_window = method.window.select(reports)
    window = take(reports, _as_slice(in_window))
    if "global_batch_size" in method.given and "global_batch_size" in window:
        window["global_batch_size"] = np.full(length(window), float(facts["global_batch_size"]))
    model = _model_of(facts, method, catalogue)
    findings += _architecture_conflict(run, method, model)
    constants = constants_for(window, facts, model, catalogue)
    figures = Figures(dict.fromkeys(catalogue.metrics))
    if length(window) >= FEWEST_WINDOW_REPORTS:
        figures = compute_figures(window, facts, constants, method.statistic)
        figures.values |= added_figures(window, catalogue, plugins)
        memory = column(run.rows, "peak_memory_gib")
        peak = float(memory[usable(memory)].max(initial=run.peak_memory_gib or 0))
        figures.values["peak_memory_gib"] = peak or None
        findings += _doubts(run.name, reports, in_window, method, figures)
        findings += _impossible(run.name, facts, figures, catalogue)
    figures.values |= to_target.figures(run.own_axes)
    if JOB_RATE in window and "gpus" not in facts:
        message = "The log has the rate of the whole job, and no GPU count. Give it with --set gpus=N."
        findings.append(warning("unknown-gpus", message, run.name))
    planned = method.given.get("steps") or max(
        run.last_planned_step or 0, method.recipe_facts.get("steps", 0)
    )
    status, verdict = judge(run, method.window, length(window), planned)
    checks = [
        run_check(expression, run.rows, run.own_axes, figures.values, plugins) for expression in method.checks
    ]
    failures = [f"{c['expression']} fails: {c['detail'].rstrip('.')}" for c in checks if not c["passed"]]
    failed = [error("check-failed", f"The check {failure}.", run.name) for failure in failures]
    first, last = (int(window["step"][edge]) if length(window) else None for edge in (0, -1))
    measured = Measured(
        facts=clean_facts(flatten({key: facts.get(key) for key in (*FACT_KEYS, "architecture")})),
        status=status,
        reader=run.reader,
        reports=length(reports),
        window=WindowUsed(
            spec=method.window.spec,
            statistic=method.statistic,
            first=first,
            last=last,
            reports=length(window),
        ),
        figures=figures.values,
        tflops_source=figures.tflops_source,
        flops_per_token=constants.flops_per_token,
        peak_tflops=constants.peak_tflops,
        stages=figures.stages,
        spread=figures.spread,
        checks=checks,
        findings=[*verdict, *failed, *findings, *run.findings],
        provenance=Provenance(
            source=run.name,
            sha256="",
            container=facts.get("container"),
            commit=facts.get("commit"),
            command=facts.get("command"),
            date=facts.get("date"),
            environment=run.environment,
        ),
        versions={"perfdocs": __version__, "method": METHOD_VERSION, "flops": FORMULA_VERSION},
    )
    measured.score = to_target.score(run.own_axes)
    return measured, reports | {"in_window": in_window.astype(float)}


def _as_slice(mask: Mask) -> Any:
    """A window without gaps needs no copy of the table."""
    first, count = int(mask.argmax()) if len(mask) else 0, int(mask.sum())
    return slice(first, first + count) if mask[first : first + count].all() else mask


def _settle_facts(run: Reading, method: Method, catalogue: Catalogue) -> tuple[Facts, list[Finding]]:
    """--set wins over the log, and the log over the recipe. Each disagreement is a finding."""
    stated, told = run.facts.copy(), method.given.get("task") or method.recipe_facts.get("task")
    if run.is_task_guessed and told in TASK_VARIANTS.get(stated.get("task", ""), ()):
        del stated["task"]
    if "model" in method.recipe_facts and _is_recipes_weights(stated.get("model"), method, catalogue):
        del stated["model"]
    layers = (("--set", method.given), ("the log", stated), ("the recipe", method.recipe_facts))
    facts: dict[str, Any] = {}
    origins: dict[str, str] = {}
    findings = []
    for origin, layer in layers:
        for key, value in flatten(with_catalogue_names(layer, catalogue)).items():
            if key not in facts:
                facts[key], origins[key] = value, origin
            elif facts[key] != value and (key not in _FREE_FORM or origin == "the log"):
                findings.append(
                    _conflict(run, key, f"{facts[key]} by {origins[key]}", f"{value} by {origin}")
                )
    return clean_facts(facts), findings


def _is_recipes_weights(name: str | None, method: Method, catalogue: Catalogue) -> bool:
    """Whether a log only says where the recipe's own model was loaded from."""
    if not (name and method.recipe_weights):
        return False
    folder = name.rstrip("/").rpartition("/")[2]
    hub_names = {str(model.hf_name).rpartition("/")[2] for model in catalogue.models.values()}
    is_checkpoint = name.startswith(("/", ".", "~")) and not (catalogue.model(folder) or folder in hub_names)
    return name == method.recipe_weights or (method.recipe_weights.startswith("$") and is_checkpoint)


def _conflict(run: Reading, key: str, used: str, other: str) -> Finding:
    message = f"{key} is {used} and {other}; the first is used. Correct whichever is wrong."
    return warning("fact-conflict", message, run.name)


def _architecture_conflict(run: Reading, method: Method, model: Model | None) -> list[Finding]:
    sizes = contradicted_sizes(run.facts.get("architecture", {}), model.architecture()) if model else {}
    if not model or not sizes or ("model" in run.facts and "model" not in method.given):
        return []
    origin = "--set" if "model" in method.given else "the recipe"
    other = ", ".join(f"{size} {value}" for size, value in sizes.items())
    return [_conflict(run, "model", f"{model.name} by {origin}", f"one with {other} by the log")]


def _model_of(facts: Facts, method: Method, catalogue: Catalogue) -> Model | None:
    given = method.given.get("model", "")
    if given.endswith(".json"):
        config = parse_json(read_text(Path(given), limits.YAML_BYTES), given)
        return model_from_hf_config(given, config, given)
    planned = catalogue.model_name(method.recipe_facts.get("model", ""))
    if method.recipe_model and facts.get("model") == planned:
        return method.recipe_model
    return catalogue.model(facts.get("model")) or (None if given else method.recipe_model)


def _doubts(file: str, reports: Steps, in_window: Mask, method: Method, figures: Figures) -> list[Finding]:
    findings = []
    if not method.window.is_default and (positions_in_launch(reports)[0][in_window] < 2).any():
        message = "The window holds one of a launch's first two reports, which include warm-up."
        message += " Start it later."
        findings.append(warning("warm-up-in-window", message, file))
    if (variation := figures.spread.get("cv") or 0) > WIDE_SPREAD:
        message = (
            f"The spread of step times in the window is wide: a coefficient of variation of {variation:.1%}. "
            "Look for stalls, run longer, or try --statistic median."
        )
        findings.append(warning("wide-spread", message, file))
    return findings


def _impossible(file: str, facts: Facts, figures: Figures, catalogue: Catalogue) -> list[Finding]:
    system, tflops = catalogue.system(facts.get("system")), figures.values["tflops_per_gpu"] or 0
    if (mfu := figures.values["mfu"] or 0) > 1:
        claim = f"An MFU of {mfu:.0%} is impossible"
    elif system and system.peak_tflops and tflops > max(system.peak_tflops.values()):
        claim = f"{tflops:,.0f} TFLOP/s is above the peak of {system.label} at any precision"
    else:
        return []
    message = f"{claim}, so the run reaches no table. Check the system, precision, model and GPU count."
    return [warning("impossible-mfu", message, file)]
