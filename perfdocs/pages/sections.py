"""Grouping a release's rows into sections, each with its set-up lines, table and footnotes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from perfdocs.model.catalogue import Catalogue
from perfdocs.model.facts import PRECISIONS
from perfdocs.model.releases import natural_key
from perfdocs.pages.columns import DEFAULT_COLUMNS
from perfdocs.pages.labels import model_label, platform_label, system_label, trainer_label
from perfdocs.project.project import Project
from perfdocs.project.settings import PageSettings
from perfdocs.results.cited import Cited
from perfdocs.results.load import Result
from perfdocs.results.standing import Row


@dataclass
class Section:
    title: str
    setup: list[tuple[str, str]]
    columns: list[str]
    results: pd.DataFrame
    notes: list[str]
    csv: str = ""
    json: str = ""


def platform_order(result: Result, catalogue: Catalogue) -> tuple[Any, ...]:
    """Systems as the catalogue lists them, which is by generation, and precisions likewise."""
    systems, system = list(catalogue.systems), result.facts.get("system")
    precision = result.facts.get("precision")
    return (
        systems.index(system) if system in systems else len(systems) + (system is None),
        str(system),
        PRECISIONS.index(precision) if precision in PRECISIONS else len(PRECISIONS),
        platform_label(result, catalogue),
    )


def grouped(rows: list[Row], settings: PageSettings, catalogue: Catalogue) -> dict[str, list[Row]]:
    """RL and training rows have other columns, so they never share a section."""
    is_mixed = len({row.result.family for row in rows}) > 1
    by_model = settings.group_by == "model"

    def order(row: Row) -> tuple[Any, ...]:
        platform = platform_order(row.result, catalogue)
        model = natural_key(model_label(row.result, catalogue)) if by_model else []
        return model, row.result.family == "rl", platform

    groups: dict[str, list[Row]] = {}
    for row in sorted(rows, key=order):
        title = (model_label if by_model else platform_label)(row.result, catalogue)
        title += " (RL)" if is_mixed and row.result.family == "rl" else ""
        groups.setdefault(title, []).append(row)
    return groups


def section_of(
    title: str, rows: list[Row], frame: pd.DataFrame, settings: PageSettings, project: Project
) -> Section:
    notes = list(dict.fromkeys(note for own in frame.notes for note in own))
    numbers = [sorted({notes.index(note) + 1 for note in own}) for own in frame.notes]
    frame = frame.reset_index(drop=True).assign(note_numbers=pd.Series(numbers, dtype=object))
    results = [row.result for row in rows]
    added = [name for name in project.catalogue.added_metrics if frame[name].notna().any()]
    columns = list(settings.columns) or [*_default_columns(results, settings), *added]
    setup = [(label, text) for label, own in _setup(results, columns, project) if (text := _listed(own))]
    return Section(title, setup, columns, frame, notes)


def _default_columns(results: list[Result], settings: PageSettings) -> list[str]:
    columns = list(DEFAULT_COLUMNS[results[0].family])
    if "task" not in columns and any(one.facts.get("task") not in (None, "pretrain") for one in results):
        columns.insert(1, "task")
    if "parallel.tp" in columns and any(one.facts.get("parallel.fsdp") for one in results):
        columns.insert(columns.index("parallel.tp"), "parallel.fsdp")
    if any(not isinstance(one, Cited) and one.is_named for one in results):
        columns.insert(0, "name")
    if settings.group_by == "model" and "system" not in columns:
        columns[1:1] = ["system", "precision"]
    return [key for key in columns if key != "model" or settings.group_by != "model"]


def _listed(values: Iterable[object]) -> str:
    return "; ".join(dict.fromkeys(str(value) for value in values if value))


def _setup(
    results: list[Result], columns: list[str], project: Project
) -> Iterator[tuple[str, Iterable[object]]]:
    catalogue = project.catalogue
    yield "System", (_system(result, catalogue) for result in results)
    yield "Precision", map(_precision, results)
    trainers = dict.fromkeys(result.facts["trainer"] for result in results if "trainer" in result.facts)
    yield "Trainer", (trainer_label(name, project.plugins) for name in trainers)
    yield "Training backend", (result.facts.get("backend") for result in results)
    yield "Dataset", (result.facts.get("dataset") for result in results)
    yield "Build", (result.build for result in results)
    if "mfu" in columns:
        peaks = (
            f"{peak:,g} TFLOP/s ({platform_label(result, catalogue)}, dense)"
            for result in results
            if result.figures.get("mfu") and (peak := result.peak_tflops)
        )
        yield "Peak for MFU", peaks


def _system(result: Result, catalogue: Catalogue) -> str | None:
    stated = result.printed if isinstance(result, Cited) else result.provenance["environment"]
    return stated.get("system" if isinstance(result, Cited) else "device") or system_label(result, catalogue)


def _precision(result: Result) -> str:
    stages = (("Training", "precision"), ("Generation", "generation.precision"))
    known = [(stage, str(result.facts.get(key)).upper()) for stage, key in stages if key in result.facts]
    return ", ".join(f"{stage} {name}" if result.family == "rl" else name for stage, name in known)
