"""Files that go with a page: each is added to the render, and linked from the page at `at`."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from perfdocs.pages.charts import Chart
from perfdocs.pages.markdown import relative
from perfdocs.pages.output import Files
from perfdocs.pages.paths import Paths, UniqueNames
from perfdocs.util.cells import csv_text


@dataclass(frozen=True)
class Link:
    text: str
    link: str


def chart_links(
    charts: Iterable[Chart], folder: tuple[str, ...], paths: Paths, at: str, files: Files
) -> list[Link]:
    names, links = UniqueNames(), []
    for chart in charts:
        files[path := paths.chart(*folder, names(chart.title))] = chart
        links.append(Link(chart.description, relative(path, at)))
    return links


def download_links(
    records: list[dict[str, Any]], columns: Sequence[str], stem: str, at: str, files: Files
) -> tuple[str, str]:
    """To the table as CSV and as JSON."""
    files[f"{stem}.csv"] = csv_text(records, columns)
    files[f"{stem}.json"] = json.dumps(records, indent=1) + "\n"
    return relative(f"{stem}.csv", at), relative(f"{stem}.json", at)
