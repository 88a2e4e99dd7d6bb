"""Telling whether a release has changed, without reading it."""

import os
from collections.abc import Iterator
from contextlib import suppress

from perfdocs.project.project import Project
from perfdocs.util.files import digest


def release_stamps(project: Project) -> dict[str, str]:
    """Each changes with any file of its release, and no copy of the release has the same."""
    with suppress(OSError):
        folders = [one for one in os.scandir(project.results) if one.is_dir()]
        return {one.name: digest([one.path, _stamp(one), *_files(one.path, 2)]) for one in folders}
    return {}


def _files(folder: str, depth: int) -> Iterator[str]:
    for entry in os.scandir(folder):
        yield entry.name
        if entry.is_file():
            yield _stamp(entry)
        elif depth and entry.is_dir():
            yield from (*_files(entry.path, depth - 1), "")


def _stamp(entry: os.DirEntry[str]) -> str:
    status = entry.stat()
    # A tool that keeps a file's time cannot keep its ctime.
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
