"""What a built-in recipe source knows of its team's repository: how to recognise it, and its page's look."""

from pathlib import Path
from typing import Any, ClassVar

from perfdocs.project.locate import SETTINGS_FILE
from perfdocs.project.plugins import Plugin, built_in
from perfdocs.util import yamlio
from perfdocs.util.findings import PerfdocsError, suggest

# A page that gives one of these keys wants it to hold for cited rows too.
_OVERRULES = {"order": ("order", "sort_by"), "numbers": ("numbers",)}


class TeamRepository(Plugin):
    """Not public. The source's name also names the look."""

    kind = "source"
    # Patterns from the root. The repository is this team's if any of them matches.
    signs: ClassVar[tuple[str, ...]]
    # A page's settings, as perfdocs.yml would spell them.
    look_file: ClassVar[Path]
    page_name: ClassVar[str]
    # The team's hand-written page.
    page_file: ClassVar[str]

    @classmethod
    def departures(cls, page: str) -> list[str]:
        """Lines of YAML, for where this text of the hand-written page differs from the look."""
        return []


def team_at(root: Path) -> type[TeamRepository] | None:
    teams = built_in(TeamRepository).values()
    return next((team for team in teams if any(any(root.glob(sign)) for sign in team.signs)), None)


def with_looks(document: yamlio.Document) -> Any:
    """The settings, with each page's keys laid over those of its look."""
    pages = document.data.get("pages")
    if not isinstance(pages, dict):
        return document.data
    return document.data | {"pages": {name: _with_look(name, page, document) for name, page in pages.items()}}


def _with_look(name: str, page: Any, document: yamlio.Document) -> Any:
    if not isinstance(page, dict) or page.get("look") is None:
        return page
    teams, wanted = built_in(TeamRepository), str(page["look"])
    if wanted not in teams:
        message = f"There is no look '{wanted}'. {suggest(wanted, teams)}"
        raise PerfdocsError(message, SETTINGS_FILE, document.line_of(("pages", name, "look")), "bad-value")
    look = yamlio.load(teams[wanted].look_file.read_text("utf-8"), wanted).data
    look["as_published"] = [one for one in look["as_published"] if page.keys().isdisjoint(_OVERRULES[one])]
    return _merged(look, page)


def _merged(base: Any, over: Any) -> Any:
    """Mappings merge by key, null takes a key away, and all else replaces."""
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    both = base | {key: _merged(base.get(key), value) for key, value in over.items()}
    return {key: value for key, value in both.items() if value is not None}
