"""Jinja, set up so that values are text, unknown names are errors, and a project's templates win."""

import html
import json
import re
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import (
    FileSystemLoader,
    StrictUndefined,
    TemplateNotFound,
    TemplateSyntaxError,
    UndefinedError,
    pass_context,
)
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import missing

from perfdocs.model.metrics import format_metric
from perfdocs.pages import markdown
from perfdocs.pages.files import Files
from perfdocs.pages.paths import Paths
from perfdocs.pages.tables.frames import frame_table
from perfdocs.pages.tables.wording import Wording
from perfdocs.project.fingerprint import checksums, fingerprint_of
from perfdocs.project.locate import other_tool_of
from perfdocs.project.project import Project
from perfdocs.project.settings import PageSettings
from perfdocs.util import limits
from perfdocs.util.files import bundled, digest, read_text
from perfdocs.util.findings import PerfdocsError, suggest

_FRONT_MATTER = re.compile(r"---\n(.*?\n)---\n", re.S)
_CLASS = re.compile(r"""['"](?!DataFrame|Series|NoneType)[A-Z]\w+['"](?= object| and| has|$)""")
_TITLE_WITH_TAG = re.compile(r"\s*# (.*&lt;.*)")


class _Loader(FileSystemLoader):
    """Reads templates as people save them, in any of the encodings that other files may have."""

    def get_source(self, environment: Any, template: str) -> tuple[str, str, Any]:
        for folder in self.searchpath:
            if ".." not in Path(template).parts and (path := Path(folder, template.lstrip("/"))).is_file():
                return read_text(path, limits.PAGE_BYTES), str(path), lambda: True
        raise TemplateNotFound(template)


class _Unknown(StrictUndefined):
    """Says what a value does hold, where Jinja would name its class."""

    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        value, name = self._undefined_obj, self._undefined_name
        if value is missing or (self._undefined_hint and self._undefined_exception is UndefinedError):
            return super()._undefined_message
        if not isinstance(name, str):
            return f"The value has no element {name!r}."
        keys = value if isinstance(value, dict | pd.DataFrame) else getattr(value, "__dataclass_fields__", ())
        known = [str(key) for key in keys if not str(key).startswith("_")]
        return f"The value has no attribute '{name}'. {suggest(name, known) if known else 'Remove it.'}"


def _text(value: Any) -> Any:
    return markdown.escape("n/a" if value is None else value)


def _table(usual: Wording, context: Context, frame: Any, columns: Any = None) -> str:
    if not hasattr(frame, "iloc"):
        raise PerfdocsError("'table' takes a DataFrame, such as 'results' or a section's. Give it one.")
    return frame_table(context.get("_wording", usual), frame, columns)


def _figure(value: Any, metric: str = "") -> str:
    return format_metric(metric, None if value is None else float(value))


class PageRenderer:
    """What every kind of page shares in one render. It holds no result and no recipe."""

    def __init__(self, project: Project, own_index: str | None = None) -> None:
        self.project, self.catalogue, self.paths = project, project.catalogue, Paths(project.settings.output)
        self.own_index, self.index = own_index, own_index or self.paths.page("index")
        self.keep: Callable[..., list[Any]] | None = None
        self._other_tool = other_tool_of(project.root, project.output)
        self._folders = list(dict.fromkeys([project.root / "templates", bundled("templates")]))
        # Autoescaping makes macros return Markup; `finalize` has by then escaped all else for Markdown.
        self._environment = SandboxedEnvironment(
            loader=_Loader(self._folders),
            undefined=_Unknown,
            autoescape=True,
            finalize=_text,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        self._environment.filters |= {
            "table": pass_context(partial(_table, Wording(PageSettings(), project.catalogue))),
            "figure": _figure,
            "link": markdown.link,
            "image": markdown.image,
            "fence": markdown.fence,
        }

    def parts(self, name: str, make: Callable[..., Any], inputs: Sequence[tuple[object, ...]]) -> list[Any]:
        """`make(renderer, *one)` for each input, as JSON's values. A cache may keep them under `name`."""
        if self.keep:
            return self.keep(name, make, inputs)
        return [make(self, *one) for one in inputs]

    def page(self, at: str, template: str, context: dict[str, Any]) -> Files:
        text = self.render(template, **context)
        # Sphinx warns of a page that no toctree lists, and we do not edit theirs.
        if self._other_tool and self._other_tool.name == "Sphinx" and not text.startswith("---\n"):
            text = f"---\norphan: true\n---\n\n{text}"
        return {at: _with_safe_title(text)}

    def fingerprint(self) -> str:
        """Of all that a page can read here."""
        templates = checksums(path for folder in self._folders for path in folder.rglob("*"))
        return digest([fingerprint_of(self.project), templates, repr(self._other_tool), self.own_index])

    def file(self, name: str) -> Path:
        return next(folder / name for folder in self._folders if (folder / name).is_file())

    def render(self, name: str, /, **context: Any) -> str:
        try:
            return self._environment.get_template(name).render(context)
        except TemplateSyntaxError as problem:
            place = self.project.shown(Path(problem.filename or name))
            message = f"The template does not parse: {str(problem.message).rstrip('.')}. Correct it."
            raise PerfdocsError(message, place, problem.lineno, "template") from None
        except Exception as problem:
            frames = traceback.extract_tb(problem.__traceback__)
            ours = [frame for frame in frames if any(map(Path(frame.filename).is_relative_to, self._folders))]
            file = self.project.shown(Path(ours[-1].filename)) if ours else "perfdocs.yml"
            if isinstance(problem, PerfdocsError) and problem.finding.file:
                raise
            line = ours[-1].lineno if ours else None
            raise PerfdocsError(self._explained(problem, context), file, line, "template") from None

    def _explained(self, problem: Exception, context: dict[str, Any]) -> str:
        if isinstance(problem, TemplateNotFound):
            known = self._environment.list_templates()
            return f"There is no template '{problem.name}' in templates/. {suggest(str(problem.name), known)}"
        if isinstance(problem, UndefinedError | SecurityError) and str(problem).startswith("The value "):
            return str(problem)
        if isinstance(problem, UndefinedError):
            given = ", ".join(name for name in context if not name.startswith("_"))
            return f"{problem.message}. This template is given: {given}."
        if isinstance(problem, PerfdocsError):
            return problem.finding.message
        if isinstance(problem, KeyError):
            return f"There is no column or key {problem}. Correct it."
        cause = str(problem)[:300].rstrip(".") or "an error"
        if isinstance(problem, TypeError | AttributeError):
            cause = _CLASS.sub("'record'", re.sub(r"^_?(\w+)\(\)", r"'\1'", cause))
        return f"This line fails: {cause}. Correct it."


def _with_safe_title(page: str) -> str:
    """Material unescapes a first heading into <title>, and takes the front matter's title as it is."""
    found = _FRONT_MATTER.match(page)
    matter, body = (found[1], page[found.end() :]) if found else ("", page)
    if not (heading := _TITLE_WITH_TAG.match(body)) or re.search("^title:", matter, re.M):
        return page
    title = html.escape(html.unescape(heading[1].replace("<br />", " ")))
    return f"---\n{matter}title: {json.dumps(title, ensure_ascii=False)}\n---\n{body}"
