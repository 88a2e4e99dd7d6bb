"""Watching a preview's inputs. MkDocs's own watcher stops for good when a folder is removed, as by git."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from perfdocs.project.locate import SETTINGS_FILE
from perfdocs.project.project import scratch_folder, settings_or_defaults

_PAUSE_SECONDS = 0.5


def watch_inputs(root: Path) -> Path:
    """Returns a file that is touched whenever one of them has changed."""
    (signal := scratch_folder(root, "watch") / "changed").touch()

    def poll(seen: int) -> None:
        is_pending = False
        while True:
            time.sleep(_PAUSE_SECONDS)
            seen, before = _state(root), seen
            # A command that writes many files causes one rebuild, when it is done.
            if is_pending and seen == before:
                with suppress(OSError):
                    signal.touch()
            is_pending = seen != before

    threading.Thread(target=poll, args=[_state(root)], daemon=True).start()
    return signal


def _state(root: Path) -> int:
    settings = settings_or_defaults(root)
    folders = (root / name for name in (settings.results, settings.recipes, "templates"))
    paths = (Path(top, name) for folder in folders for top, _, names in os.walk(folder) for name in names)
    return hash(frozenset(stamp for path in (root / SETTINGS_FILE, *paths) for stamp in _stamp(path)))


def _stamp(path: Path) -> Iterator[tuple[Path, int, int]]:
    with suppress(OSError):
        yield path, (status := path.stat()).st_mtime_ns, status.st_size
