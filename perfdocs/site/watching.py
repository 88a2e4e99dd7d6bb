"""Watching a preview's inputs. MkDocs's own watcher stops for good when a folder is removed, as by git."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from perfdocs.project.locate import SETTINGS_FILE
from perfdocs.project.project import settings_or_defaults

_PAUSE_SECONDS = 0.5


@contextmanager
def watch_inputs(root: Path) -> Iterator[Path]:
    """Gives a file, this preview's own, that is touched whenever one of them has changed."""
    stop = threading.Event()

    def poll(signal: Path, seen: int) -> None:
        is_pending = False
        while not stop.wait(_PAUSE_SECONDS):
            seen, before = _state(root), seen
            # A command that writes many files causes one rebuild, when it is done.
            if is_pending and seen == before:
                with suppress(OSError):
                    signal.touch()
            is_pending = seen != before

    with TemporaryDirectory(prefix="perfdocs-") as folder:
        (signal := Path(folder, "changed")).touch()
        threading.Thread(target=poll, args=[signal, _state(root)], daemon=True).start()
        try:
            yield signal
        finally:
            stop.set()


def _state(root: Path) -> int:
    settings = settings_or_defaults(root)
    folders = [root / name for name in (settings.results, settings.recipes, "templates")]
    # A release may be a link to another disk.
    with suppress(OSError):
        folders += [one for one in folders[0].iterdir() if one.is_symlink()]
    files = map(root.joinpath, (SETTINGS_FILE, *settings.plugins))
    paths = (Path(top, name) for folder in folders for top, _, names in os.walk(folder) for name in names)
    return hash(frozenset(stamp for path in (*files, *paths) for stamp in _stamp(path)))


def _stamp(path: Path) -> Iterator[tuple[Path, int, int]]:
    with suppress(OSError):
        yield path, (status := path.stat()).st_mtime_ns, status.st_size
