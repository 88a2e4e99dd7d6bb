"""A page for each model."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from perfdocs.model.catalogue import Catalogue, spelling_free
from perfdocs.model.facts import DEFAULTS, KNOWN_TASKS
from perfdocs.model.metrics import METRICS
from perfdocs.model.releases import is_version, natural_key, release_key
from perfdocs.pages.charts.data import Chart, bar_charts, history_chart
from perfdocs.pages.files import Files, chart_links
from perfdocs.pages.labels import (
    platform_label,
    platform_order,
    policy_label,
    row_label,
    system_label,
    task_label,
)
from perfdocs.pages.markdown import link, relative
from perfdocs.pages.paths import Paths, UniqueNames
from perfdocs.pages.tables.columns import COLUMNS
from perfdocs.pages.tables.frames import Mixed, by_one_formula, family_of, rows_frame
from perfdocs.pages.tables.sections import footnoted
from perfdocs.pages.tables.sweeps import best_layouts
from perfdocs.pages.tables.wording import Wording
from perfdocs.pages.templating import PageRenderer
from perfdocs.results.cited import Cited
from perfdocs.results.load import Result
from perfdocs.results.shown.editions import Page
from perfdocs.results.shown.rows import Row

Audited = dict[Result, list[str]]
EXPLORER = "explorer"


@dataclass(eq=False)
class Placed:
    """A row, with the page and release that show it."""

    row: Row
    page: str
    page_title: str
    page_path: str
    release: str
    # Whether no later release of its page has its model, task, system and precision.
    is_newest: bool
    # False for a series beside the versions, and for the versions on the site of a series.
    is_leading: bool

    @property
    def result(self) -> Result:
        return self.row.result

    @property
    def rate(self) -> float:
        return self.result.figures.get("tokens_per_s_per_gpu") or 0


@dataclass
class ModelRows:
    label: str
    file: str = ""
    rows: list[Placed] = field(default_factory=list)

    @property
    def newest(self) -> list[Placed]:
        return [one for one in self.rows if one.is_newest]


def task_of(result: Result) -> str:
    return result.facts.get("task") or ("grpo" if result.family == "rl" else DEFAULTS["task"])


def tasks_of(rows: Iterable[Placed]) -> list[str]:
    tasks = {task_of(one.result) for one in rows}
    return sorted(tasks, key=lambda task: ((*KNOWN_TASKS, task).index(task), task))


def task_title(rows: Sequence[Placed]) -> str:
    """A run that states no task stands beside the usual one of its family, and is not called that."""
    stated = {one.result.facts.get("task") for one in rows}
    if None not in stated:
        return task_label(task_of(rows[0].result))
    return "Reinforcement learning" if rows[0].result.family == "rl" else "Training"


def _benchmark(result: Result) -> Hashable:
    keys = ("system", "precision", "generation.precision", "generation.off_policy_steps")
    return task_of(result), result.model_variant, *map(result.facts.get, keys)


def by_model(pages: Sequence[Page], catalogue: Catalogue, paths: Paths) -> list[ModelRows]:
    """Releases of different pages may be different projects', so each page has its own newest."""
    models: dict[str, ModelRows] = {}
    seen: set[Result] = set()
    for page in pages:
        labels = {spelling_free(key): one for key, one in page.settings.value_labels.get("model", {}).items()}
        newest: dict[Hashable, str] = {}
        for edition in page.editions:
            path = paths.summary(page.name, edition.release, is_head=edition is page.head)
            is_leading = edition is page.head or bool(
                page.head and is_version(page.head.release) and is_version(edition.release)
            )
            rows = best_layouts(edition.rows) if page.settings.layouts == "best" else edition.rows
            for row in (row for row in rows if "model" in row.result.facts):
                name = row.result.facts["model"]
                key = spelling_free(catalogue.model_name(name)) or name
                # A series such as nightly stands beside the versions, and replaces none.
                series = None if is_version(edition.release) else edition.release
                release = newest.setdefault((key, series, _benchmark(row.result)), edition.release)
                # A row whose precision is unknown gives way to any later one of its system.
                coarse = newest.setdefault(
                    (key, series, task_of(row.result), row.result.facts.get("system")), edition.release
                )
                release = release if "precision" in row.result.facts else coarse
                if row.result not in seen:
                    seen.add(row.result)
                    label = catalogue.model_label(name) if catalogue.model(name) else labels.get(key, name)
                    models.setdefault(key, ModelRows(label)).rows.append(
                        Placed(
                            row,
                            page.name,
                            page.title,
                            path,
                            edition.release,
                            release == edition.release,
                            is_leading,
                        )
                    )
    ordered, names = sorted(models.values(), key=lambda model: natural_key(model.label)), UniqueNames()
    names(EXPLORER)
    for model in ordered:
        model.file = paths.model(f"{names(model.label)}.md")
    return ordered


def model_page(renderer: PageRenderer, model: ModelRows, audited: Audited, mixed: Mixed) -> Files:
    context, files = model_context(renderer, model, audited, mixed)
    return files | renderer.page(model.file, "model.md.j2", context)


_RATE = "tokens_per_s_per_gpu"
_COLUMNS = (
    _RATE,
    "tflops_per_gpu",
    "step_time_s",
    "gpus",
    "global_batch_size",
    "seq_length",
    "training_layout",
)
_LIKENESS = {
    "gpus": "GPU count",
    "global_batch_size": "batch size",
    "seq_length": "sequence length",
    "generation.off_policy_steps": "policy",
    "trainer": "trainer",
}
_MOST_LINES = 6
_NAMED = ("model", "system", "precision")


def set_up(result: Result, catalogue: Catalogue, variant: str = "") -> str:
    policy = result.facts.get("generation.off_policy_steps")
    words = [f"{platform_label(result.facts, catalogue)} {result.model_variant}".strip()]
    return ", ".join(
        words + ([] if policy is None else [policy_label(policy).lower()]) + [variant] * bool(variant)
    )


def likeness(one: Placed) -> dict[str, object]:
    """What must be equal in rows that are like for like, beside their system and precision."""
    facts = {word: one.result.facts.get(key) for key, word in _LIKENESS.items()}
    return {"task": task_of(one.result), **facts, "release": one.release, "source": one.page}


def differences(rows: Sequence[Placed]) -> list[str]:
    """The explorer does the same with the rows that it shows. What is unknown proves nothing."""
    each = list(map(likeness, rows))
    return [word for word in (each[0] if each else ()) if len({own[word] for own in each} - {None}) > 1]


def model_context(
    renderer: PageRenderer, model: ModelRows, audited: Audited, mixed: Mixed
) -> tuple[dict[str, Any], Files]:
    catalogue, paths = renderer.catalogue, renderer.paths
    sections, files = [], Files()
    # A system has one colour in all of the page's charts.
    ordered = sorted(model.rows, key=lambda one: platform_order(one.result, catalogue))
    systems = list(dict.fromkeys(one.result.facts.get("system") for one in ordered))
    for task in tasks_of(model.rows):
        own = [one for one in model.rows if task_of(one.result) == task]
        newest = [one for one in own if one.is_newest]
        newest.sort(key=lambda one: (platform_order(one.result, catalogue), one.result.facts.get("gpus", 0)))
        if not newest:
            continue
        charts = [
            *_bars(f"{model.label}, {task_title(newest)}", newest, systems, catalogue),
            *_histories(own, systems, catalogue),
        ]
        sections.append(
            {
                "title": task_title(newest),
                **_table(renderer, newest, audited, mixed, model.file),
                "differences": differences(newest),
                "charts": chart_links(
                    charts, ("by-model", PurePosixPath(model.file).stem, task), paths, model.file, files
                ),
                "releases": _releases(own, model.file),
            }
        )
    explorer = relative(paths.model(f"{EXPLORER}.md"), model.file)
    context = {"model": model.label, "sections": sections, "explorer_page": explorer}
    return context | {"nomenclature": _nomenclature(sections, model.newest)}, files


def _nomenclature(sections: list[dict[str, Any]], rows: list[Placed]) -> list[tuple[str, str]]:
    terms = {
        COLUMNS[key].heading_for(family_of(section["results"])): COLUMNS[key].meaning
        for section in sections
        for key in (*section["columns"], "source")
        if key in COLUMNS
    }
    if any("generation.off_policy_steps" in one.result.facts for one in rows):
        terms["On policy, N-step off"] = COLUMNS["generation.off_policy_steps"].meaning
    return list(terms.items())


def _table(
    renderer: PageRenderer, placed: list[Placed], audited: Audited, mixed: Mixed, at: str
) -> dict[str, Any]:
    catalogue, paths = renderer.catalogue, renderer.paths
    rows = [one.row for one in placed]
    frame = rows_frame(rows, catalogue, audited, lambda one: relative(paths.evidence(one), at))
    frame, has_formula = by_one_formula(frame, rows, mixed)
    releases = [link(f"{one.page_title} {one.release}", relative(one.page_path, at)) for one in placed]
    frame["Set-up"] = [set_up(one.result, catalogue, one.row.variant) for one in placed]
    frame["Release"] = pd.Series(releases, dtype=object)
    frame, notes = footnoted(frame, has_marks=True)
    known = [key for key in _COLUMNS if key not in frame or frame[key].notna().any()]
    return {
        "results": frame,
        "columns": ["Set-up", *known, "Release"],
        "notes": notes,
        "one_formula": has_formula,
        "has_bracketed": any(key in own for own in frame["bracketed"] for key in known),
    }


def _bars(title: str, rows: list[Placed], systems: list[str | None], catalogue: Catalogue) -> Iterator[Chart]:
    bars = [
        (
            f"{row_label(one.row, catalogue)} {one.result.model_variant}".strip() + f" ({one.release})",
            one.rate,
            systems.index(one.result.facts.get("system")),
        )
        for one in rows
        if one.rate
    ]
    return bar_charts(title, METRICS[_RATE].unit, bars)


def _histories(rows: list[Placed], systems: list[str | None], catalogue: Catalogue) -> Iterator[Chart]:
    """For each page, the best row of each set-up in each version."""
    for page, page_title in {one.page: one.page_title for one in rows}.items():
        own = [one for one in rows if one.page == page and is_version(one.release)]
        best: dict[str, dict[str, Row]] = {}
        for one in sorted(own, key=lambda one: (release_key(one.release), one.rate)):
            best.setdefault(set_up(one.result, catalogue), {})[one.release] = one.row
        lines = [(label, list(line.values())) for label, line in sorted(best.items()) if len(line) > 1]
        colours = {label: systems.index(line[0].result.facts.get("system")) for label, line in lines}
        lines.sort(key=lambda line: colours[line[0]])
        releases = sorted({one.release for one in own}, key=release_key)
        for start in range(0, len(lines), _MOST_LINES):
            title = f"{page_title}: the fastest row of each release"
            if chart := history_chart(title, dict(lines[start : start + _MOST_LINES]), releases):
                yield replace(chart, colours=tuple(colours[label] for label, _, _ in chart.series))


def _releases(rows: list[Placed], at: str) -> list[str]:
    pages = {f"{one.page_title} {one.release}": one.page_path for one in rows}
    return [link(text, relative(path, at)) for text, path in pages.items()]


def other_names(models: Sequence[ModelRows], pages: Sequence[Page], catalogue: Catalogue) -> dict[str, str]:
    """For the filter: the catalogue's name for each that a source or a page uses in its place."""
    names, wordings = dict[str, str](), {page.name: Wording(page.settings, catalogue) for page in pages}
    # One row speaks for all that are named alike.
    alike: dict[tuple[Any, ...], Placed] = {
        (
            model.label,
            one.page,
            *map(one.result.facts.get, _NAMED),
            isinstance(one.result, Cited) and one,
        ): one
        for model in models
        for one in model.rows
    }
    for (label, *_), one in alike.items():
        result = one.result
        printed = result.printed if isinstance(result, Cited) else {}
        usual = label, system_label(result, catalogue), result.facts.get("precision")
        for key, name in zip(_NAMED, usual, strict=True):
            for text in (printed.get(key), wordings[one.page].own_label(key, result.facts.get(key))):
                if text and name:
                    names[text.partition("(")[0].strip().lower()] = name
    return names
