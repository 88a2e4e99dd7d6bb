"""Which results may leave results/. A render is given these and no others, so no page can show more."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from perfdocs.model.releases import is_version
from perfdocs.model.settings import is_free_key
from perfdocs.project.locate import SETTINGS_FILE
from perfdocs.project.project import Project
from perfdocs.results.load import Result, Store
from perfdocs.results.shown.editions import Results, page_settings
from perfdocs.util.findings import Finding, PerfdocsError, counted, suggest, warning


def trials(project: Project, store: Store) -> list[str]:
    """The releases that only the preview shows. A project with no version yet has nothing else to show."""
    releases = store.releases
    others = [name for name in releases if not is_version(name)]
    if others == releases:
        return []
    return [name for name in others if not project.settings.is_series(name)]


def refuse_trial(project: Project, store: Store, release: str | None) -> None:
    if release in trials(project, store):
        message = f"'{release}' is a trial, which only 'perfdocs serve' shows."
        raise PerfdocsError(f"{message} To make it public, list it under 'series'.", SETTINGS_FILE)


def public_results(results: Results, *, with_trials: bool = False) -> Results:
    project, store = results.project, results.store
    _require_known_exclusions(project, store.results)
    taken, hidden = _taken_by_a_page(results), () if with_trials else trials(project, store)
    public = [one for one in store.results if one in taken and one.release not in hidden]
    if len(public) == len(store.results):
        return results
    return Results(project, results.book, replace(store, results=public), results.known_rows)


def _require_known_exclusions(project: Project, results: Sequence[Result]) -> None:
    """A misspelt key would publish what was to be left out."""
    for name, page in page_settings(project).items() if results else ():
        for key in filter(is_free_key, page.select.exclude.patterns if page.select.exclude else ()):
            if all(one.value(key) is None for one in results):
                cause = f"No result has '{key}', so 'exclude' would leave nothing out."
                place = ("pages", name, "select", "exclude", key)
                raise project.settings_error(f"{cause} {advice_on_key(key, results)}", *place)


def advice_on_key(key: str, results: Sequence[Result]) -> str:
    known = {f"label.{label}" for one in results for label in one.labels}
    known |= {f"setting.{own}" for one in results for own in (*one.settings, *one.incidental_settings)}
    return suggest(key, known) if known else "Remove it."


def on_no_page(results: Results) -> Iterator[Finding]:
    taken, hidden = _taken_by_a_page(results), trials(results.project, results.store)
    passing = (one for one in results.store.results if one.is_passing and one.release not in hidden)
    if left := [one for one in passing if one not in taken]:
        message = f"No page takes {counted(len(left), 'result')}, such as {left[0].path}."
        yield warning("on-no-page", f"{message} Widen a page's 'select'.", SETTINGS_FILE)


def _taken_by_a_page(results: Results) -> set[Result]:
    return set().union(*results.taken.values())
