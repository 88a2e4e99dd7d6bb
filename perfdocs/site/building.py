"""Building and previewing the site with MkDocs, in this process."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from mkdocs.commands.build import build
from mkdocs.commands.serve import serve
from mkdocs.config import load_config
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import Abort, MkDocsException
from mkdocs.utils.yaml import get_yaml_loader, yaml_load

from perfdocs.project.project import Project
from perfdocs.site.plugin import PerfdocsPlugin
from perfdocs.util.findings import Finding, PerfdocsError

CONFIG_FILE = "mkdocs.yml"
LOOPBACK = "127.0.0.1"


@contextmanager
def _logging_to(handler: logging.Handler) -> Iterator[None]:
    os.environ.setdefault("NO_MKDOCS_2_WARNING", "1")
    logger = logging.getLogger("mkdocs")
    level, propagates = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagates


def _options(root: Path) -> dict[str, Any]:
    """The config file, with our plugin added where it does not list it."""
    path = root / CONFIG_FILE
    if not path.is_file():
        message = "The file is missing. 'perfdocs init' writes one, and keeps all others."
        raise PerfdocsError(message, CONFIG_FILE)
    with path.open("rb") as stream:
        stated = yaml_load(stream, get_yaml_loader(config=MkDocsConfig(str(path))))
    plugins = stated.get("plugins", ["search"]) if isinstance(stated, dict) else []
    listed = [{name: value} for name, value in plugins.items()] if isinstance(plugins, dict) else plugins
    is_there = not isinstance(listed, list) or any(
        one == "perfdocs" or (isinstance(one, dict) and "perfdocs" in one) for one in listed
    )
    return {"config_file": str(path)} | ({} if is_there else {"plugins": [*listed, "perfdocs"]})


def _as_our_error(problem: BaseException, messages: list[str]) -> PerfdocsError:
    cause: BaseException | None = problem
    while cause is not None:
        if isinstance(cause, PerfdocsError):
            return cause
        cause = cause.__cause__ or cause.__context__
    lines = [*messages[:20], " ".join(str(getattr(problem, "message", problem)).split())]
    code = "site-warnings" if isinstance(problem, Abort) and "strict mode" in problem.message else "site"
    message = "\n  ".join(["MkDocs stopped. Mend this and build again:", *lines])
    return PerfdocsError(message, CONFIG_FILE, code=code)


def build_site(
    project: Project,
    release: str | None,
    site_dir: Path | None,
    *,
    is_versioned: bool = False,
    force: bool = False,
    warn: Callable[[list[Finding]], None] = lambda _: None,
) -> Path:
    """Strict: a broken link stops it. A versioned site lives below its release's name, with a picker."""
    collector = BufferingHandler(capacity=sys.maxsize)
    collector.setLevel(logging.WARNING)
    with _logging_to(collector):
        try:
            folder = site_dir and str(site_dir.resolve())
            config = load_config(**_options(project.root), strict=True, site_dir=folder)
            ours = config.plugins["perfdocs"]
            assert isinstance(ours, PerfdocsPlugin)
            ours.config["release"] = release or ours.config["release"]
            ours.force, ours.warn = force, warn
            if is_versioned:
                config.extra["version"] = {"provider": "mike", "default": "latest", "alias": True}
                config.site_url = config.site_url and urljoin(config.site_url, f"{release}/")
            config.plugins.on_startup(command="build", dirty=False)
            try:
                build(config)
            finally:
                config.plugins.on_shutdown()
        except (MkDocsException, UnicodeError) as problem:
            raise _as_our_error(problem, [record.getMessage() for record in collector.buffer]) from None
    return Path(config.site_dir)


def serve_site(root: Path, port: int) -> None:
    """Takes no loaded project, so that it starts even while perfdocs.yml is broken."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(levelname)-7s %(message)s"))
    with _logging_to(handler):
        try:
            serve(**_options(root), dev_addr=f"{LOOPBACK}:{port}", strict=False)
        except MkDocsException as problem:
            raise _as_our_error(problem, []) from None
        except OSError as problem:
            message = f"Cannot serve on {LOOPBACK}:{port}: {problem.strerror}. Try another --port."
            raise PerfdocsError(message) from None
