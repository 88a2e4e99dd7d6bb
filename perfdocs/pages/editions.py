"""Which results each page takes, which release heads it, and which go to its archive."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from perfdocs.model.releases import is_version, newest_version, release_key
from perfdocs.pages.columns import COLUMNS
from perfdocs.project.project import Project
from perfdocs.project.settings import PageSettings, Selection
from perfdocs.results.result import Result
from perfdocs.results.standing import Row, Standing
from perfdocs.util.findings import suggest

DEFAULT_PAGES = {
    "training": PageSettings(title="Training performance", select=Selection(family="training")),
    "rl": PageSettings(title="RL performance", select=Selection(family="rl")),
}
_OWN_ATTRIBUTES = ("kind", "family", "release", "name", "source")


@dataclass
class Edition:
    """One release of one page."""

    release: str
    results: list[Result]
    # Only a page's newest version is held to today's recipes.
    is_newest: bool
    standing: Standing

    @cached_property
    def rows(self) -> list[Row]:
        return self.standing.rows(self.results, is_newest=self.is_newest)


@dataclass
class Page:
    name: str
    settings: PageSettings
    head: Edition | None
    # Newest first; names that are no version come last.
    archive: list[Edition]

    @property
    def title(self) -> str:
        return self.settings.title or self.name

    @property
    def editions(self) -> list[Edition]:
        return [self.head, *self.archive] if self.head else self.archive

    @property
    def versions(self) -> list[Edition]:
        return [edition for edition in self.editions if is_version(edition.release)]


def plan_pages(
    project: Project, results: list[Result], standing: Standing, release: str | None
) -> list[Page]:
    """With a release, each page that has it is shown as it stood then."""
    pages = []
    for name, settings in (project.settings.pages or DEFAULT_PAGES).items():
        for key in settings.columns:
            if key not in COLUMNS:
                message = f"The page '{name}' has the unknown column '{key}'. {suggest(key, COLUMNS)}"
                raise project.settings_error(message, "pages", name, "columns")
        by_release: dict[str, list[Result]] = {}
        for result in _selected(results, settings.select, project):
            by_release.setdefault(result.release, []).append(result)
        # A release whose runs all failed has nothing to show, and does not displace the one before.
        shown = [one for one, own in by_release.items() if any(result.is_passing for result in own)]
        newest = newest_version(shown)
        head = release if release in shown and is_version(release) else newest
        if head and head != newest:
            shown = [one for one in shown if release_key(one) <= release_key(head)]
        editions = {
            one: Edition(one, by_release[one], one == newest, standing)
            for one in sorted(shown, key=release_key, reverse=True)
        }
        if editions or project.settings.pages:
            pages.append(Page(name, settings, editions.pop(head) if head else None, list(editions.values())))
    return pages


def _selected(results: list[Result], selection: Selection, project: Project) -> list[Result]:
    canonical = {"model": project.catalogue.model_name, "system": project.catalogue.system_name}
    for key, wanted in selection.model_dump(exclude_defaults=True).items():
        given = [wanted] if isinstance(wanted, str) else wanted
        patterns = [canonical.get(key, str)(pattern).lower() for pattern in given]
        values = [getattr(one, key) if key in _OWN_ATTRIBUTES else one.facts.get(key, "") for one in results]
        matching = {
            value
            for value in set(values)
            if any(str(value).lower() == one or fnmatchcase(str(value).lower(), one) for one in patterns)
        }
        results = [result for result, value in zip(results, values, strict=True) if value in matching]
    return results
