"""Progress on standard error: one live line in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from perfdocs.cli.output import say
from perfdocs.util.text import printable

_LOG_SECONDS = 10


@contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        last = ("", time.monotonic() - _LOG_SECONDS)

        def log(text: str) -> None:
            nonlocal last
            if text != last[0] and time.monotonic() - last[1] >= _LOG_SECONDS:
                last = (text, time.monotonic())
                say(text)

        yield log
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    # No refreshing thread: worker processes are forked while this is shown.
    with Live(
        console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
    ) as live:
        yield lambda text: live.update(Text(printable(text)), refresh=True)
