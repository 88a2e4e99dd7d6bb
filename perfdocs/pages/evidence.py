"""The evidence page of a measured row: all that leads from its figures back to a log and a recipe."""

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from perfdocs.importing.public_copy import public_copy
from perfdocs.jobs.plan import refusal_of
from perfdocs.logs.lines import plain
from perfdocs.logs.reader import FileReader
from perfdocs.measure.method import Window
from perfdocs.measure.stages import nested
from perfdocs.model.facts import DEFAULTS, flatten
from perfdocs.model.metrics import format_metric
from perfdocs.model.releases import release_key
from perfdocs.pages.charts.data import Chart, History, history_chart, run_charts
from perfdocs.pages.files import Files, LazyFiles, Link, chart_links
from perfdocs.pages.labels import model_label, row_label, setup_label
from perfdocs.pages.markdown import relative
from perfdocs.pages.paths import Paths
from perfdocs.pages.tables.frames import Mixed, shown_figures
from perfdocs.pages.templating import PageRenderer
from perfdocs.project.plugins import PATTERN, built_in
from perfdocs.project.project import Project
from perfdocs.recipes.recipe import Recipe, changes, harmless_reasons, shown
from perfdocs.recipes.sameness import run_the_same
from perfdocs.results.load import Result
from perfdocs.results.measured import LOG_FILE, NO_READER, STEPS_FILE, Measured
from perfdocs.results.shown.editions import Page, Results
from perfdocs.results.shown.footnotes import notes_of
from perfdocs.results.shown.rows import Row
from perfdocs.results.steps_file import read_steps

# A year of nights would bury the rest of an evidence page.
_MOST_RUNS = 50


def evidence_pages(
    results: Results,
    pages: list[Page],
    histories: Sequence[list[Row]],
    earlier_builds: Sequence[Row],
    mixed: Mixed,
) -> list[LazyFiles]:
    """Each history ends in a row that heads a page. A run that several pages show gets the fullest."""
    by_name, in_release = defaultdict(list), defaultdict(list)
    for run in results.store.runs:
        last_name = (run.last_of_lineage or run).name
        by_name[last_name].append(run)
        in_release[last_name, run.release].append(run)
    listed: dict[object, tuple[Row, Sequence[Result], list[Row]]]
    listed = {row.run: (row, row.repeats, [row]) for row in earlier_builds}
    for edition in (edition for page in pages for edition in page.editions):
        for row in edition.rows:
            listed[row.run] = (row, in_release[row.name, edition.release][::-1][:_MOST_RUNS], [row])
    for history in histories:
        row, newest = history[-1], release_key(history[-1].result.release)
        # Under any name that its recipe had.
        names = {row.name, *(result.name for result in row.repeats)}
        runs = [run for name in names for run in by_name[name] if release_key(run.release) <= newest]
        runs.sort(key=lambda run: (release_key(run.release), run.stored_at, run.id), reverse=True)
        listed[row.run] = (row, runs, history)
    recipes = results.book.recipes
    return [
        LazyFiles(_page, (row, runs, history, recipes.get(row.name), mixed), is_committed=False)
        for row, runs, history in listed.values()
        if row.run
    ]


def _page(
    renderer: PageRenderer,
    row: Row,
    runs: list[Measured],
    history: list[Row],
    recipe: Recipe | None,
    mixed: Mixed,
) -> Files:
    context, files = evidence_context(renderer.project, row, runs, history, recipe, mixed)
    at = renderer.paths.evidence(row.result)
    return files | renderer.page(at, "evidence.md.j2", context | {"index_page": relative(renderer.index, at)})


_NO_TEXT = {NO_READER, *(name for name, reader in built_in(FileReader).items() if not reader.is_text)}
_TAIL_LINES, _TAIL_WIDTH = 8, 400
_EXPECTED = (
    *("model", "trainer", "system", "precision", "gpus", "seq_length", "global_batch_size", "dataset"),
    *("container", "commit", "date"),
)
_ORIGINS = {
    "log": "The log",
    "recipe": "The recipe",
    "person": "A person, on import",
    "architecture": "The sizes in the log",
}


def evidence_context(
    project: Project,
    row: Row,
    runs: Sequence[Measured],
    history: History,
    recipe: Recipe | None,
    mixed: Mixed,
) -> tuple[dict[str, Any], Files]:
    result, paths = row.run, Paths(project.settings.output)
    assert result is not None
    at, folder = paths.evidence(result), project.root / result.path
    public, figures = public_copy(result, project), shown_figures(result, mixed)
    record, has_log = result.record() | public.record, public.log is not None
    files: Files = {paths.stored_file(result, name): content for name, content in public.files.items()}
    charts: list[Chart | None] = (
        [*run_charts(result.replaced(stages=record["stages"]), read_steps(folder / STEPS_FILE))]
        if result.has_steps
        else []
    )
    charts.append(
        history_chart("Across releases", {row.name: history}, [one.result.release for one in history])
    )
    stated = {key.title(): record["provenance"].get(key) for key in ("container", "commit", "date")}
    details = {"Build": record["build"], **stated}
    details |= {**result.provenance["environment"], "Harmless recipe changes since": _harmless_changes(row)}
    context = {
        "name": row.name,
        "release": result.release,
        "model": model_label(result, project.catalogue),
        "setup": setup_label(result, project.catalogue),
        "run": {key: value for key, value in record.items() if key not in ("recipe", "log")},
        "notes": notes_of(row) if result.is_passing else [f"This run is in no table. {result.failure}"],
        "labels": result.labels,
        "settings": _listing(result.settings),
        "incidental_settings": _listing(result.incidental_settings),
        "peak_tflops": result.figures["mfu"] and result.peak_tflops,
        "figures": [
            (metric.label, format_metric(name, value), "" if name == "mfu" else metric.unit)
            for name, metric in project.catalogue.metrics.items()
            if result.is_passing and (value := figures.get(name)) is not None
        ],
        "charts": chart_links(filter(None, charts), ("runs", result.release, result.id), paths, at, files),
        # Without ranks, the chart says it all.
        "stages": [
            (name, depth, record["stages"][name], record["stage_ranks"].get(name, {}))
            for name, depth in nested(record["stages"] if record.get("stage_ranks") else {})
        ],
        "recipe": _listing(record["recipe"]["fields"]) if result.recipe else None,
        "recipe_config": _listing(record["recipe"].get("config") or {}) if result.recipe else None,
        "overrides": _listing(record["recipe"].get("overrides") or {}) if result.recipe else None,
        "facts": _listing(flatten(record["facts"])),
        "origins": [
            (key, shown(value), _origin(key, result)) for key, value in flatten(record["facts"]).items()
        ],
        "unknown": [key for key in _EXPECTED if not (result.facts.get(key) or result.provenance.get(key))],
        "memory_kind": result.memory_kind,
        "tflops_by_formula": None if figures is result.figures else figures["tflops_per_gpu"],
        "details": [(name, value) for name, value in details.items() if value],
        "run_command": _run_command(project, result, recipe),
        "why_no_command": _obstacle(project, result, recipe),
        "title": f"{model_label(result, project.catalogue)} on {row_label(row, project.catalogue)}",
        # The runs of an MLPerf submission are one job, and each has a file to itself.
        "position": (result.log.index + 1, 1 if result.log.started_at else result.log.runs),
        "parse_command": _parse_command(result, has_log),
        "files": [Link(name, f"{result.id}/{name}") for name in public.files],
        "changed_files": [name for name, content in public.files.items() if isinstance(content, bytes)],
        "is_log_withheld": LOG_FILE in result.stored_files and not has_log,
        "has_log": has_log,
        "is_pruned": result.is_pruned,
        "log_url": result.log.url,
        "log_is_trimmed": public.is_trimmed,
        "log_tail": _tail(public.log) if public.log and result.reader not in _NO_TEXT else None,
        "runs": [_listed(run, result) for run in runs if row.is_about(run)],
        "index_page": relative(paths.page("index"), at),
    }
    return context, files


def _origin(key: str, run: Measured) -> str:
    is_default = key in DEFAULTS and run.recipe and key not in run.recipe["fields"]
    if is_default and run.origins.get(key, "recipe") == "recipe" and key not in (run.log.stated or ()):
        return "Nobody stated it; this is the default"
    origin = run.origins.get("architecture" if key.startswith("architecture.") else key, "Not recorded")
    return _ORIGINS.get(origin, origin)


def _listing(values: Mapping[str, Any]) -> str:
    return "\n".join(f"{key}: {shown(value)}" for key, value in values.items())


def _harmless_changes(row: Row) -> str:
    if not (row.recipe and row.run and (then := row.run.recipe)):
        return ""
    now, harmless = row.recipe.stored, row.recipe.harmless
    reasons = harmless_reasons(then, harmless) | harmless_reasons(now, harmless)
    return (
        "; ".join(f"{key} ({reasons[key]})" for key in changes(then, now) if key in reasons)
        if reasons
        else ""
    )


def _obstacle(project: Project, run: Measured, recipe: Recipe | None) -> str | None:
    """Why `perfdocs run` would not repeat this run of a recipe."""
    if not run.recipe:
        return None
    if not recipe or not run_the_same(recipe.fingerprint, run.fingerprint):
        return "No recipe of that name runs the same thing today. Below is the one that it was stored with."
    refusal = refusal_of(project, recipe)
    return refusal and f"perfdocs cannot launch its recipe. {refusal}"


def _run_command(project: Project, run: Measured, recipe: Recipe | None) -> str | None:
    if not (run.recipe and recipe) or _obstacle(project, run, recipe):
        return None
    build = ["--build", run.build] if run.build else []
    cluster = ["--on", "CLUSTER"] if recipe.config.launch else []
    return shlex.join(["perfdocs", "run", recipe.name, "--release", run.release, *build, *cluster, "--force"])


def _parse_command(record: Measured, has_log: bool) -> str:
    words = ["perfdocs", "parse", LOG_FILE if has_log else record.source]
    words += ["--window", record.window["spec"]] if record.window["spec"] != Window.spec else []
    if record.reader.startswith(PATTERN):
        words += [f"--pattern={line}" for line in record.reader.removeprefix(PATTERN).split("\n")]
    words += ["--statistic", "median"] if record.window["statistic"] == "median" else []
    for key in ("model", "task", "system", "precision", "gpus", "seq_length", "global_batch_size"):
        words += ["--set", f"{key}={record.facts.get(key)}"] if key in record.facts else []
    return shlex.join(words)


def _tail(log: bytes) -> str:
    lines = log.removesuffix(b"\n").rsplit(b"\n", _TAIL_LINES)[-_TAIL_LINES:]
    texts = (plain(line.decode(errors="replace")) for line in lines)
    return "\n".join(text if len(text) <= _TAIL_WIDTH else f"{text[:_TAIL_WIDTH]}\u2026" for text in texts)


def _listed(run: Measured, shown_run: Measured) -> dict[str, Any]:
    """A run that is in no table shows its cause, and no figure."""
    figures = run.figures if run.is_passing else {}
    outcome = "Shown on this page" if run is shown_run else "Passed"
    if run.is_passing and run is not shown_run and not run_the_same(run.fingerprint, shown_run.fingerprint):
        outcome = "Passed, with other recipe values"
    return {
        "release": run.release,
        "id": run.id,
        "date": run.provenance["date"] or f"unknown; stored on {run.stored_at[:10]}",
        "build": run.build,
        "step_time_s": figures.get("step_time_s"),
        "tokens_per_s_per_gpu": figures.get("tokens_per_s_per_gpu"),
        "outcome": run.failure or outcome,
    }
