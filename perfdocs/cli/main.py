"""The command line. Each command imports what it needs when it runs, so that start-up stays quick."""

import atexit
import gc
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from perfdocs.cli import jobs, logs, recipes, review, site
from perfdocs.cli.output import say
from perfdocs.util.findings import PerfdocsError
from perfdocs.version import __version__

COMMANDS: dict[str, Callable[..., None]] = {
    "init": site.init,
    "plugins": site.plugins,
    "parse": logs.parse,
    "import": logs.import_,
    "cite": logs.cite,
    "recipes": recipes.recipes,
    "lint": recipes.lint,
    "run": jobs.run,
    "jobs": jobs.jobs,
    "collect": jobs.collect,
    "cancel": jobs.cancel,
    "diff": recipes.diff,
    "compare": review.compare,
    "audit": review.audit,
    "check": review.check,
    "render": site.render,
    "build": site.build,
    "serve": site.serve,
    "publish": site.publish,
}
# These are findings about the project, not bad usage.
_FAILED_CODES = ("site-warnings", "push-refused")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"perfdocs {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_show_version)
    ] = False,
) -> None:
    """Benchmark runs in, performance pages out: every number leads back to a log, a window and a recipe."""


def application() -> typer.Typer:
    app = typer.Typer(
        add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_root)
    for name, command in COMMANDS.items():
        app.command(name)(command)
    return app


def main() -> None:
    # Loading 10,000 records makes millions of objects that all stay, so sweeping them often is waste.
    gc.set_threshold(200_000, 20, 100)
    # Spares the interpreter a last sweep of everything that was imported.
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        application()(prog_name="perfdocs")
    except PerfdocsError as problem:
        say(f"error: {problem}")
        sys.exit(1 if problem.finding.code in _FAILED_CODES else 2)
    except OSError as problem:
        place = f"{problem.filename}: " if problem.filename else ""
        say(
            f"error: {place}{problem.strerror or problem}. Check the path, "
            "its permissions and the free space."
        )
        sys.exit(2)
