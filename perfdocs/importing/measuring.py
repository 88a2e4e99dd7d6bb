"""From what was read of a run to its facts, window, figures, status and checks."""

from typing import Any

import numpy as np

from perfdocs.importing.facts import settle
from perfdocs.logs.launches import Reading
from perfdocs.measure.checks import run_check
from perfdocs.measure.cross_check import corrections, cross_check
from perfdocs.measure.doubts import (
    Doubts,
    checkpoints_left_out,
    impossible,
    impossible_by_log,
    without_profiled,
)
from perfdocs.measure.figures import METHOD_VERSION, Figures, added_figures, compute_figures, constants_for
from perfdocs.measure.method import FEWEST_WINDOW_REPORTS, Method
from perfdocs.measure.status import judge
from perfdocs.model import to_target
from perfdocs.model.architecture import FORMULA_VERSION
from perfdocs.model.catalogue import Catalogue
from perfdocs.model.facts import (
    FACT_KEYS,
    clean_facts,
    flatten,
)
from perfdocs.model.steps import JOB_RATE, Mask, Steps, column, is_report, length, take, usable
from perfdocs.project.plugins import Plugins
from perfdocs.results.measured import Measured, Provenance, WindowUsed
from perfdocs.util.findings import error, warning
from perfdocs.util.secrets.scrubber import without_user_names
from perfdocs.version import __version__


def every_step(run: Reading, reports: Steps) -> Steps:
    """Also the steps that report no speed, so that a check sees later what it saw at import."""
    added = {
        name: np.zeros(length(run.rows)) for name in reports if name not in run.rows or name == "in_window"
    }
    for name, values in added.items():
        values[is_report(run.rows)] = reports[name]
    return run.rows | added


def measure(run: Reading, method: Method, catalogue: Catalogue, plugins: Plugins) -> tuple[Measured, Steps]:
    """Also gives the run's reports, with the window marked."""
    settled = settle(run, method, catalogue)
    facts, findings, model = settled.facts, settled.findings, settled.model
    reports = run.reports
    reports |= corrections(run, facts, reports)
    in_window, profiling = without_profiled(run, reports, method.window.select(reports), method.window)
    window = take(reports, _as_slice(in_window))
    if "global_batch_size" in method.given and "global_batch_size" in window:
        window["global_batch_size"] = np.full(length(window), float(facts["global_batch_size"]))
    constants = constants_for(window, facts, model, catalogue, run.counting)
    figures = Figures(dict.fromkeys(catalogue.metrics))
    if length(window) >= FEWEST_WINDOW_REPORTS:
        figures = compute_figures(window, facts, constants, method.statistic)
        figures.values |= added_figures(window, catalogue, plugins)
        memory = column(run.rows, "peak_memory_gib")
        peak = float(memory[usable(memory)].max(initial=run.peak_memory_gib or 0))
        figures.values["peak_memory_gib"] = peak or None
        findings += Doubts(run, reports, in_window, window, facts, figures).findings(method)
        findings += cross_check(run, window, facts, model, figures)
        findings += impossible(run.name, facts, figures.values, catalogue)
        findings += impossible_by_log(run.name, facts, figures, catalogue, window)
    figures.values |= to_target.figures(run.own_axes)
    if JOB_RATE in window and "gpus" not in facts:
        message = "The log has the rate of the whole job, and no GPU count. Give it with --default gpus=N."
        findings.append(warning("unknown-gpus", message, run.name))
    findings += checkpoints_left_out(run.name, reports, method.window) + profiling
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
    if "model" in facts:
        facts["model"] = without_user_names(facts["model"])
    measured = Measured(
        facts=clean_facts(flatten({key: facts.get(key) for key in (*FACT_KEYS, "architecture")})),
        origins=settled.origins,
        settings=run.settings,
        incidental_settings=run.incidental_settings,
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
        stage_ranks=figures.stage_ranks,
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
    return measured.replaced(score=to_target.score(run.own_axes)), reports | {
        "in_window": in_window.astype(float)
    }


def _as_slice(mask: Mask) -> Any:
    """A window without gaps needs no copy of the table."""
    first, count = int(mask.argmax()) if len(mask) else 0, int(mask.sum())
    return slice(first, first + count) if mask[first : first + count].all() else mask
