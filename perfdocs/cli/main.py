"""The command line. Each command imports what it needs when it runs, so that start-up stays quick."""

import atexit
import gc
import sys
from typing import Annotated

from typer import Exit, Option, Typer

from perfdocs.cli import jobs, logs, recipes, review, site
from perfdocs.cli.common import fail
from perfdocs.util.findings import PerfdocsError, out_of_memory
from perfdocs.version import __version__

# In the order of docs/reference/commands.md.
_LOGS = (site.init, site.plugins, site.schema, logs.parse, logs.import_, logs.cite)
_JOBS = (recipes.recipes, recipes.lint, jobs.run, jobs.jobs, jobs.collect, jobs.cancel)
_REVIEW = (recipes.diff, review.compare, review.history, review.prune, review.audit, review.check)
_SITE = (site.render, site.build, site.serve, site.release, site.publish)
COMMANDS = {command.__name__.removesuffix("_"): command for command in (*_LOGS, *_JOBS, *_REVIEW, *_SITE)}
# These are findings about the project, not bad usage.
_FAILED_CODES = ("site-warnings", "push-refused")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"perfdocs {__version__}")
        raise Exit


def _root(
    version: Annotated[bool, Option("--version", help="Print the version.", callback=_show_version)] = False,
) -> None:
    """Benchmark runs in, performance pages out: every number leads back to a log, a window and a recipe."""


def application(only: str | None = None) -> Typer:
    """Building every command would slow the start of each."""
    app = Typer(
        add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_root)
    for name, command in COMMANDS.items():
        if only == name or only not in COMMANDS:
            app.command(name)(command)
    return app


def main() -> None:
    # Loading 10,000 records makes a million objects that all stay, so sweeping them is waste.
    gc.set_threshold(1_000_000, 20, 100)
    # Spares the interpreter a last sweep of everything that was imported.
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        application(*sys.argv[1:2])(prog_name="perfdocs")
    except PerfdocsError as problem:
        fail(f"error: {problem}", 1 if problem.finding.code in _FAILED_CODES else 2)
    except OSError as problem:
        place = f"{problem.filename}: " if problem.filename else ""
        advice = "Check the path, its permissions and the free space."
        fail(f"error: {place}{problem.strerror or problem}. {advice}", 2)
    except MemoryError as problem:
        # The traceback holds on to all that was allocated.
        problem.__traceback__ = None
        fail(f"error: {out_of_memory()}", 2)
