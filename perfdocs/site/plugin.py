"""The MkDocs plugin, which makes plain `mkdocs build` and `mkdocs serve` render first."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from markupsafe import escape
from mkdocs.config import base, config_options
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import MkDocsException, PluginError
from mkdocs.livereload import LiveReloadServer
from mkdocs.plugins import BasePlugin, get_plugin_logger
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page
from mkdocs.utils import get_relative_url

from perfdocs.output.cache import surveyed
from perfdocs.output.ownership import refusal
from perfdocs.output.render import render_of
from perfdocs.output.shelf import Shelf
from perfdocs.output.writer import Overlay, write_overlay, write_pages
from perfdocs.pages.paths import ASSETS
from perfdocs.project.locate import find_root
from perfdocs.project.project import Project, open_project
from perfdocs.results.stamps import release_stamps
from perfdocs.site.watching import watch_inputs
from perfdocs.util.files import page_bytes
from perfdocs.util.findings import Finding, PerfdocsError
from perfdocs.util.git import Git
from perfdocs.util.secrets import redact

log = get_plugin_logger("perfdocs")
_HOMES = ("index.md", "README.md")
# On a home page. Unlike a region, it changes no committed file.
_OVERVIEW = re.compile(r"^<!-- perfdocs overview -->$", re.M)


class PluginConfig(base.Config):
    release = config_options.Optional(config_options.Type(str))


class _SiteFiles(Files):
    """A link to the index that we would have written finds the README.md that stands in for it."""

    index = ""

    def get_file_from_path(self, path: str) -> File | None:
        found = super().get_file_from_path(path)
        if found is None and path == self.index:
            return super().get_file_from_path(f"{path.removesuffix('index.md')}README.md")
        return found


class PerfdocsPlugin(BasePlugin[PluginConfig]):
    def __init__(self) -> None:
        self._is_serving = False
        # `perfdocs build` sets these two.
        self.force = False
        self.warn: Callable[[list[Finding]], None] = _log_findings
        # The project and its last good render.
        self._rendered: tuple[Project, Overlay] | None = None
        self._overview = ""
        # What stopped the last render of a preview.
        self._problem: str | None = None
        self._watching = ExitStack()

    def on_startup(self, *, command: str, dirty: bool) -> None:
        # Having this hook also keeps the instance, and so its last good render, between rebuilds.
        self._is_serving, self._rendered = command == "serve", None

    def on_config(self, config: MkDocsConfig) -> None:
        # The sitemap is dated, and a rebuild must give the same bytes.
        committed = Git(_folder(config)).answer("log", "-1", "--format=%ct") or ""
        os.environ.setdefault("SOURCE_DATE_EPOCH", committed if committed.isdecimal() else "0")

    def on_files(self, files: Files, /, *, config: MkDocsConfig) -> Files:
        self._problem = None
        try:
            self._render(config)
        except PerfdocsError as problem:
            if not self._is_serving:
                raise PluginError(str(problem)) from problem
            self._problem = redact(str(problem))
            log.error(f"{problem} The preview keeps its last good pages.")
        return self._with_render(files, config, *self._rendered) if self._rendered else files

    def on_serve(self, server: LiveReloadServer, /, *, config: MkDocsConfig, **_: Any) -> None:
        if root := find_root(_folder(config)):
            server.watch(str(self._watching.enter_context(watch_inputs(root))))
        build, usual_page = server.builder, server.error_handler

        def rebuild() -> None:
            try:
                build()
            except MkDocsException as problem:
                log.error(f"{' '.join(str(problem).split())} The preview keeps its last good pages.")

        def error_page(status: int) -> bytes | None:
            if not self._problem:
                return usual_page(status)
            head = '<!doctype html><meta charset="utf-8"><meta http-equiv="refresh" content="2">'
            return (head + self._banner()).encode()

        server.builder, server.error_handler = rebuild, error_page

    def on_shutdown(self) -> None:
        self._watching.close()

    def on_page_markdown(self, markdown: str, /, *, page: Page, **_: Any) -> str:
        return _OVERVIEW.sub(lambda _: self._overview, markdown) if page.file.src_uri in _HOMES else markdown

    def on_post_page(self, html: str, /, *, page: Page, config: MkDocsConfig) -> str:
        # Only Material tells a script by itself that the site has versions.
        root = f'<meta name="perfdocs-root" content="{escape(get_relative_url(".", page.url))}">'
        return html.replace("</head>", f"{root}</head>", 1) if config.extra.get("version") else html

    def on_page_content(self, html: str, /, *, page: Page, **_: Any) -> str:
        # A region may give a team's own page its first heading, which Material would unescape into <title>.
        if "&lt;" in str(page.title):
            page.meta.setdefault("title", page.title)
        return self._banner() + html if self._problem else html

    def _banner(self) -> str:
        return (
            f'<pre class="perfdocs-old" style="white-space: pre-wrap">perfdocs: {escape(self._problem)}</pre>'
        )

    def _render(self, config: MkDocsConfig) -> None:
        project = open_project(_folder(config))
        if not project.output.resolve().is_relative_to(Path(config.docs_dir).resolve()):
            cause = f"The output folder {project.settings.output} is outside MkDocs's docs_dir."
            raise project.settings_error(f"{cause} Put it inside.", "output")
        release = self.config.release or os.environ.get("PERFDOCS_RELEASE")
        shelf = Shelf(project, release_stamps(project))
        render = render_of(project, release, with_trials=self._is_serving, shelf=shelf)
        # Writing under docs/ would start another rebuild, or replace the committed pages by an old release's.
        scratch = "preview" if self._is_serving else None if render.all.shows_newest else f"release-{release}"
        if scratch:
            overlay = write_overlay(render, scratch)
        else:
            with surveyed(project) as survey:
                written = write_pages(render, survey, force=self.force)
            overlay = Overlay(project.root, written.files)
            self.warn(written.warnings)
        if overlay.blocked:
            if not self._is_serving:
                raise refusal(list(overlay.blocked))
            log.warning(f"{refusal(list(overlay.blocked))} The preview shows your file.")
        docs = Path(config.docs_dir).resolve()
        if any(
            _OVERVIEW.search(page_bytes(docs / name).decode(errors="replace").replace("\r", ""))
            for name in _HOMES
        ):
            self._overview = render.all.overview(
                Path(os.path.relpath(docs / _HOMES[0], project.root)).as_posix()
            )
        self._rendered = (project, overlay)
        _log_findings(render.findings())

    def _with_render(self, files: Files, config: MkDocsConfig, project: Project, overlay: Overlay) -> Files:
        docs = Path(config.docs_dir).resolve()
        inside = f"{project.output.resolve().relative_to(docs).as_posix()}/".removeprefix("./")
        output = f"{project.settings.output}/"

        def uri_of(path: str) -> str | None:
            if path.startswith(output):
                return inside + path.removeprefix(output)
            place = (project.root / path).resolve()
            return place.relative_to(docs).as_posix() if place.is_relative_to(docs) else None

        hidden = set(map(uri_of, overlay.hidden))
        # A project may keep its results among its docs, and only a render may take anything from them.
        stored = f"{uri_of(project.settings.results) or ''}/"
        # MkDocs listed docs/ before the render, which may have removed files since.
        kept = {
            file.src_uri: file
            for file in files
            if file.src_uri not in hidden and (file.abs_src_path is None or Path(file.abs_src_path).exists())
            if not file.src_uri.startswith(stored)
        }
        # MkDocs passes over a README.md beside an index.md, and that may have been ours.
        readme = f"{output}README.md"
        is_index = f"{inside}index.md" not in kept and (project.root / readme).is_file()
        if is_index and (own := f"{inside}README.md") not in kept:
            kept[own] = File(own, config.docs_dir, config.site_dir, config.use_directory_urls)
        for path in overlay.files:
            if (uri := uri_of(path)) is None:
                continue
            # The search index follows this order, which must not depend on what an earlier render left.
            kept.pop(uri, None)
            file = kept[uri] = File(uri, config.docs_dir, config.site_dir, config.use_directory_urls)
            file.abs_src_path = str(overlay.root / path)
            if uri.startswith(
                tuple(f"{inside}{name}/" for name in ("evidence", "archive", "layouts", "trends", "models"))
            ):
                file.inclusion = InclusionLevel.NOT_IN_NAV
        for listed, name in zip((config.extra_css, config.extra_javascript), ASSETS, strict=True):
            if inside + name not in map(str, listed):
                listed.append(inside + name)
        site = _SiteFiles(kept.values())
        site.index = f"{inside}index.md"
        return site


def _log_findings(findings: Iterable[Finding]) -> None:
    """Not as warnings, which would stop a strict build."""
    for finding in findings:
        log.info(str(finding))


def _folder(config: MkDocsConfig) -> Path:
    return Path(config.config_file_path or "mkdocs.yml").resolve().parent
