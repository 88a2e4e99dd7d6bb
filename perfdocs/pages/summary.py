"""One release of a summary page: its tables, their downloads and its charts."""

from typing import Any

from perfdocs.measure.window import Window
from perfdocs.model.releases import is_version
from perfdocs.pages.attachments import Link, chart_links, download_links
from perfdocs.pages.charts import model_charts
from perfdocs.pages.columns import COLUMNS
from perfdocs.pages.editions import Edition, Page
from perfdocs.pages.frames import DOWNLOADED, as_frame, download_record, family_of, row_record
from perfdocs.pages.markdown import relative
from perfdocs.pages.output import Files
from perfdocs.pages.paths import Paths, UniqueNames
from perfdocs.pages.row_notes import audit_notes
from perfdocs.pages.sections import Section, grouped, section_of
from perfdocs.project.project import Project
from perfdocs.results.result import Result


def summary_context(
    project: Project, page: Page, edition: Edition | None, whole_release: list[Result], at: str
) -> tuple[dict[str, Any], Files]:
    """What a template is given for the file `at`, and the files that it may link to."""
    paths, catalogue = Paths(project.settings.output), project.catalogue
    rows, release = (edition.rows, edition.release) if edition else ([], "")
    audited, names = audit_notes(whole_release, catalogue), UniqueNames()
    files: Files = {}
    sections, all_records = [], []
    for title, own in grouped(rows, page.settings, catalogue).items():
        records = [
            row_record(row, catalogue, audited, lambda one: relative(paths.evidence(one), at)) for row in own
        ]
        section, name = section_of(title, own, records, page.settings, catalogue), names(title)
        data, table = [*map(download_record, records)], (page.name, release, name)
        section.csv, section.json = download_links(data, DOWNLOADED, paths.download(*table), at, files)
        sections.append(section)
        all_records += records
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
        "results": as_frame(all_records),
        "sections": sections,
        "charts": chart_links(charts, ("models", page.name), paths, at, files),
        "nomenclature": _nomenclature(sections),
        "method": _method([row.result for row in rows], sections),
        "earlier_releases": [one for one in links if is_version(one.text)],
        "other_builds": [one for one in links if not is_version(one.text)],
    }
    return context, files


def _nomenclature(sections: list[Section]) -> list[tuple[str, str]]:
    terms = {
        COLUMNS[key].heading_for(family_of(section.results)): COLUMNS[key].meaning
        for section in sections
        for key in section.columns
        if COLUMNS[key].meaning and key != "source"
    }
    return [*terms.items(), (COLUMNS["source"].heading, COLUMNS["source"].meaning)] if sections else []


def _method(results: list[Result], sections: list[Section]) -> dict[str, Any]:
    records = [result.record for result in results if result.record]
    return {
        "measured": len(records),
        "cited": len(results) - len(records),
        "sources": list(dict.fromkeys(result.source for result in results if result.citation)),
        "columns": sorted({key for section in sections for key in section.columns}),
        "other_windows": sorted({record.window.spec for record in records} - {Window.spec}),
        "has_medians": any(record.window.statistic == "median" for record in records),
        "tflops_sources": sorted({record.tflops_source for record in records if record.tflops_source}),
        "has_bracketed": any(result.citation.bracketed for result in results if result.citation),
    }
