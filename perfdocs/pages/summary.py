"""One release of a summary page: its tables, their downloads and its charts."""

from typing import Any

import pandas as pd

from perfdocs.measure.window import Window
from perfdocs.model.releases import is_version
from perfdocs.pages.charts import model_charts
from perfdocs.pages.columns import Column, columns_of
from perfdocs.pages.frames import downloaded, family_of, records_of, rows_frame
from perfdocs.pages.markdown import relative
from perfdocs.pages.output import Files, Link, chart_links, download_links
from perfdocs.pages.paths import Paths, UniqueNames
from perfdocs.pages.sections import Section, grouped, section_of
from perfdocs.results.cited import Cited
from perfdocs.results.editions import Edition, Page, Results
from perfdocs.results.load import Result
from perfdocs.results.measured import Measured
from perfdocs.review.audit import audit_notes


def summary_context(
    results: Results, page: Page, edition: Edition | None, at: str
) -> tuple[dict[str, Any], Files]:
    """What a template is given for the file `at`, and the files that it may link to."""
    project = results.project
    paths, catalogue = Paths(project.settings.output), project.catalogue
    rows, release = (edition.rows, edition.release) if edition else ([], "")
    audited, names = audit_notes(results.of_release(release), catalogue), UniqueNames()
    files: Files = {}
    groups = grouped(rows, page.settings, catalogue)
    ordered = [row for own in groups.values() for row in own]
    frame = rows_frame(ordered, results, audited, lambda one: relative(paths.evidence(one), at))
    sections, keys = [], downloaded(catalogue)
    titles = pd.Series([title for title, own in groups.items() for _ in own])
    for title, part in frame.groupby(titles, sort=False):
        sections.append(section := section_of(str(title), groups[str(title)], part, page.settings, project))
        stem = paths.download(page.name, release, names(section.title))
        section.csv, section.json = download_links(records_of(part[keys]), keys, stem, at, files)
    numbers = [one for section in sections for one in section.results.note_numbers]
    frame["note_numbers"] = pd.Series(numbers, dtype=object)
    is_archive = edition is not page.head
    charts = () if is_archive else model_charts(rows, catalogue)
    archive = [] if is_archive else page.archive
    links = [Link(one.release, relative(paths.archive(page.name, one.release), at)) for one in archive]
    context = {
        "title": page.title,
        "intro": page.settings.intro,
        "release": release,
        "is_archive": is_archive,
        "current_page": relative(paths.page(page.name), at),
        "results": frame,
        "sections": sections,
        "charts": chart_links(charts, ("models", page.name), paths, at, files),
        "nomenclature": _nomenclature(sections, columns_of(catalogue)),
        "method": _method([row.result for row in rows], sections),
        "earlier_releases": [one for one in links if is_version(one.text)],
        "other_builds": [one for one in links if not is_version(one.text)],
    }
    return context, files


def _nomenclature(sections: list[Section], known: dict[str, Column]) -> list[tuple[str, str]]:
    terms = {
        known[key].heading_for(family_of(section.results)): known[key].meaning
        for section in sections
        for key in section.columns
        if known[key].meaning and key != "source"
    }
    return [*terms.items(), (known["source"].heading, known["source"].meaning)] if sections else []


def _method(results: list[Result], sections: list[Section]) -> dict[str, Any]:
    records = [result for result in results if isinstance(result, Measured)]
    cited = [result for result in results if isinstance(result, Cited)]
    return {
        "measured": len(records),
        "cited": len(cited),
        "sources": list(dict.fromkeys(result.source for result in cited)),
        "columns": sorted({key for section in sections for key in section.columns}),
        "other_windows": sorted({record.window["spec"] for record in records} - {Window.spec}),
        "has_medians": any(record.window["statistic"] == "median" for record in records),
        "tflops_sources": sorted({record.tflops_source for record in records if record.tflops_source}),
        "has_bracketed": any(result.bracketed for result in cited),
    }
