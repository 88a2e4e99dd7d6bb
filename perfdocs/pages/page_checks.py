"""The faults of a page's settings that show only beside the project's columns, or beside each other."""

from collections.abc import Collection, Iterable

from perfdocs.model.facts import FACT_KEYS
from perfdocs.pages.columns import columns_of
from perfdocs.pages.grouping import fields_in_headings
from perfdocs.project.project import Project
from perfdocs.project.settings import PLACEHOLDER, PageSettings
from perfdocs.util.findings import suggest


def check_page(project: Project, name: str, page: PageSettings) -> None:
    def require(given: Iterable[str], known: Collection[str], what: str, *key: str) -> None:
        for one in (one for one in given if one not in known):
            message = f"The page '{name}' has the unknown {what} '{one}'. {suggest(one, known)}"
            raise project.settings_error(message, "pages", name, *key)

    columns, figures = columns_of(project.catalogue), project.catalogue.metrics
    for key in ("columns", "optional_columns", "column_labels"):
        require(getattr(page, key), columns, "column", key)
    require(page.numbers.decimals, figures, "figure", "numbers", "decimals")
    sorted_by = (key.removeprefix("-") for key in page.sort_by)
    require(sorted_by, (*FACT_KEYS, *figures, "name", "build"), "field or figure", "sort_by")
    for depth, key in enumerate(["release", *page.group_by]):
        shared = {"release", *fields_in_headings(page.group_by[:depth])}
        for other in (one for one in PLACEHOLDER.findall(page.headings.get(key, "")) if one not in shared):
            message = (
                f"The rows under a '{key}' heading may differ in '{other}', so the heading cannot name it. "
                f"Use only {', '.join(f'{{{one}}}' for one in sorted(shared))}, or change 'group_by'."
            )
            raise project.settings_error(message, "pages", name, "headings", key)
