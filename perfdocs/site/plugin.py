"""The MkDocs plugin, which makes plain `mkdocs build` and `mkdocs serve` render first."""

import os
from pathlib import Path
from typing import Any

from mkdocs.config import base, config_options
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.livereload import LiveReloadServer
from mkdocs.plugins import BasePlugin, get_plugin_logger
from mkdocs.structure.files import File, Files, InclusionLevel

from perfdocs.pages.paths import IGNORED
from perfdocs.pages.renderer import renderer_for
from perfdocs.pages.writer import generated_pages, write_pages
from perfdocs.project.locate import SETTINGS_FILE, find_root
from perfdocs.project.project import Project, open_project
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.git import Git

log = get_plugin_logger("perfdocs")


class PluginConfig(base.Config):
    release = config_options.Optional(config_options.Type(str))


class PerfdocsPlugin(BasePlugin[PluginConfig]):
    def __init__(self) -> None:
        self._is_serving = False
        # The project, the folder that holds its last good render, and that render's files.
        self._rendered: tuple[Project, Path, list[str]] | None = None

    def on_startup(self, *, command: str, dirty: bool) -> None:
        # Having this hook also keeps the instance, and so its last good render, between rebuilds.
        self._is_serving, self._rendered = command == "serve", None

    def on_config(self, config: MkDocsConfig) -> None:
        # The sitemap is dated, and a rebuild must give the same bytes.
        committed = Git(_folder(config)).answer("log", "-1", "--format=%ct") or ""
        os.environ.setdefault("SOURCE_DATE_EPOCH", committed if committed.isdecimal() else "0")

    def on_files(self, files: Files, /, *, config: MkDocsConfig) -> Files:
        try:
            self._render(config)
        except PerfdocsError as problem:
            if not self._is_serving:
                raise PluginError(str(problem)) from problem
            log.error(f"{problem} The preview keeps its last good pages.")
        return self._with_render(files, config, *self._rendered) if self._rendered else files

    def on_serve(self, server: LiveReloadServer, /, *, config: MkDocsConfig, **_: Any) -> None:
        if root := find_root(_folder(config)):
            server.watch(str(root / SETTINGS_FILE))
            for name in ("results", "recipes", "templates"):
                (root / name).mkdir(exist_ok=True)
                server.watch(str(root / name))

    def _render(self, config: MkDocsConfig) -> None:
        project = open_project(_folder(config))
        if not project.output.resolve().is_relative_to(Path(config.docs_dir).resolve()):
            cause = f"The output folder {project.settings.output} is outside MkDocs's docs_dir."
            raise project.settings_error(f"{cause} Put it inside.", "output")
        release = self.config.release or os.environ.get("PERFDOCS_RELEASE")
        renderer = renderer_for(project, release)
        # Writing under docs/ would start another rebuild, or replace the committed pages by an old release's.
        aside = "preview" if self._is_serving else None if renderer.shows_newest else f"release-{release}"
        root = project.scratch("aside") / aside if aside else project.root
        self._rendered = (project, root, write_pages(renderer, root if aside else None).files)
        for finding in renderer.findings():
            log.info(str(finding))

    def _with_render(
        self, files: Files, config: MkDocsConfig, project: Project, root: Path, made: list[str]
    ) -> Files:
        docs = Path(config.docs_dir).resolve()
        inside = f"{project.output.resolve().relative_to(docs).as_posix()}/".removeprefix("./")
        output = f"{project.settings.output}/"
        # MkDocs listed docs/ before the render, so what it found of ours may be gone or out of date.
        earlier = {inside + page.removeprefix(output) for page in generated_pages(project, project.root)}
        ours = tuple(f"{inside}{name}/" for name in IGNORED)
        kept = {
            file.src_uri: file
            for file in files
            if file.src_uri not in earlier
            and not file.src_uri.startswith(ours)
            and (file.abs_src_path is None or Path(file.abs_src_path).exists())
        }
        for path in made:
            if path.startswith(output):
                uri = inside + path.removeprefix(output)
            elif (place := (project.root / path).resolve()).is_relative_to(docs):
                uri = place.relative_to(docs).as_posix()
            else:
                continue
            file = kept[uri] = File(uri, config.docs_dir, config.site_dir, config.use_directory_urls)
            file.abs_src_path = str(root / path)
            if uri.startswith((f"{inside}evidence/", f"{inside}archive/")):
                file.inclusion = InclusionLevel.NOT_IN_NAV
        for listed, name in ((config.extra_css, "perfdocs.css"), (config.extra_javascript, "perfdocs.js")):
            if inside + name not in map(str, listed):
                listed.append(inside + name)
        return Files(kept.values())


def _folder(config: MkDocsConfig) -> Path:
    return Path(config.config_file_path or "mkdocs.yml").resolve().parent
