"""The evidence page of a measured row: all that leads from its figures back to a log and a recipe."""

import gzip
import shlex
import zlib
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from perfdocs.logs.detect import CONSOLE_READERS
from perfdocs.logs.lines import plain
from perfdocs.measure.window import Window
from perfdocs.model.metrics import METRICS, format_metric
from perfdocs.pages.attachments import Link, chart_links
from perfdocs.pages.charts import Chart, History, history_chart, run_charts
from perfdocs.pages.labels import model_label, setup_label
from perfdocs.pages.markdown import relative
from perfdocs.pages.output import Files
from perfdocs.pages.paths import Paths
from perfdocs.pages.row_notes import notes_of
from perfdocs.project.project import Project
from perfdocs.recipes.recipe import shown
from perfdocs.results.measured import LOG_FILE, RECORD_FILE, STEPS_FILE, RunRecord
from perfdocs.results.result import Result
from perfdocs.results.standing import Row
from perfdocs.results.steps_file import read_steps
from perfdocs.util import limits
from perfdocs.util.findings import PerfdocsError

_TEXT_READERS = {"csv", *(reader.name for reader in CONSOLE_READERS)}
_TAIL_LINES, _TAIL_WIDTH = 8, 400


def evidence_context(
    project: Project, row: Row, runs: Sequence[Result], history: History | None
) -> tuple[dict[str, Any], Files]:
    """An archived row has no history, and gets neither charts nor an excerpt of its log."""
    result, record, paths = row.result, row.result.record, Paths(project.settings.output)
    assert record is not None
    at, folder = paths.evidence(result), project.root / result.path
    stored = {name: paths.stored_file(result, name) for name in (LOG_FILE, STEPS_FILE, RECORD_FILE)}
    files: Files = {path: folder / name for name, path in stored.items()}
    charts: list[Chart | None] = []
    if history is not None:
        charts += run_charts(result, read_steps(folder / STEPS_FILE))
        releases = [one.result.release for one in history]
        charts.append(history_chart("Across releases", {row.name: history}, releases))
    provenance = record.provenance
    details = {"Build": record.build, "Container": provenance.container, "Commit": provenance.commit}
    details |= {"Date": provenance.date, **provenance.environment}
    context = {
        "name": row.name,
        "release": result.release,
        "model": model_label(result, project.catalogue),
        "setup": setup_label(result, project.catalogue),
        "run": record.model_dump(exclude={"recipe", "log"}),
        "notes": list(notes_of(row)),
        "figures": [
            (metric.label, format_metric(name, value), "" if name == "mfu" else metric.unit)
            for name, metric in METRICS.items()
            if (value := result.figures.get(name)) is not None
        ],
        "charts": chart_links(filter(None, charts), ("runs", result.release, result.id), paths, at, files),
        "recipe": _listing(record.recipe["fields"]) if record.recipe else None,
        "recipe_config": _listing(record.recipe.get("config") or {}) if record.recipe else None,
        "facts": _listing(result.facts),
        "details": [(name, value) for name, value in details.items() if value],
        "run_command": _run_command(row),
        "parse_command": _parse_command(record),
        "files": [Link(name, f"{result.id}/{name}") for name in stored],
        "log_is_trimmed": record.log.trimmed,
        "log_tail": _tail(folder / LOG_FILE)
        if history is not None and record.reader in _TEXT_READERS
        else None,
        "runs": [_listed(run, result) for run in runs],
        "index_page": relative(paths.page("index"), at),
    }
    return context, files


def _listing(values: dict[str, Any]) -> str:
    return "\n".join(f"{key}: {shown(value)}" for key, value in values.items())


def _run_command(row: Row) -> str | None:
    if not (row.result.recipe and row.result.recipe["fields"].get("trainer")):
        return None
    build = ["--build", row.result.build] if row.result.build else []
    return shlex.join(["perfdocs", "run", row.name, "--release", row.result.release, *build, "--force"])


def _parse_command(record: RunRecord) -> str:
    words = ["perfdocs", "parse", LOG_FILE]
    words += ["--window", record.window.spec] if record.window.spec != Window.spec else []
    words += ["--statistic", "median"] if record.window.statistic == "median" else []
    for key in ("model", "task", "system", "precision", "gpus", "seq_length", "global_batch_size"):
        words += ["--set", f"{key}={record.facts[key]}"] if key in record.facts else []
    return shlex.join(words)


def _tail(log: Path) -> str:
    try:
        with gzip.open(log) as stream:
            # A stored log is trimmed, so this bound only stops a replaced file.
            lines = deque(stream.read(8 * limits.STORED_LOG_BYTES).splitlines(), _TAIL_LINES)
    except (OSError, EOFError, zlib.error):
        raise PerfdocsError("The stored log is missing or damaged. Restore it from git.", log) from None
    texts = (plain(line.decode(errors="replace")) for line in lines)
    return "\n".join(text if len(text) <= _TAIL_WIDTH else f"{text[:_TAIL_WIDTH]}\u2026" for text in texts)


def _listed(run: Result, shown_run: Result) -> dict[str, Any]:
    """A run that is in no table shows its cause, and no figure."""
    figures = run.figures if run.is_passing else {}
    outcome = "Shown on this page" if run is shown_run else "Passed"
    if run.is_passing and run is not shown_run and run.fingerprint != shown_run.fingerprint:
        outcome = "Passed, with other recipe values"
    return {
        "release": run.release,
        "id": run.id,
        "date": (run.record and run.record.provenance.date) or run.stored_at[:10],
        "build": run.build,
        "step_time_s": figures.get("step_time_s"),
        "tokens_per_s_per_gpu": figures.get("tokens_per_s_per_gpu"),
        "outcome": run.failure or outcome,
    }
