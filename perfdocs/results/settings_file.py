"""The settings of stored runs. Equal ones share a file of the release, which is named by their digest."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from perfdocs.logs.reading import find_jobs, read_job
from perfdocs.project.project import Project
from perfdocs.results.measured import LOG_FILE, Measured
from perfdocs.results.scrubbing import Scrubbers, scrubbed_settings
from perfdocs.util.files import digest, parse_json, read_text, write_if_changed
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.limits import JSON_BYTES, Keep
from perfdocs.util.secrets import Scrubber
from perfdocs.version import __version__

Settings = Mapping[str, str]
# Those that count, and the incidental ones.
Both = tuple[Settings, Settings]
_DIGEST = "settings_digest"
_NO_NAME = re.compile(r"None|True|False|[-+\d.e]+")


def kept_settings(settings: Settings, incidental: Settings, keep: Keep) -> Both:
    """Where none of a log's text may be kept, a digest still keeps variants apart."""
    if keep == "full":
        return settings, incidental
    if keep == "used":
        # The name of a job or a project tells nothing of its speed, and may be private.
        return settings, {key: value for key, value in incidental.items() if _NO_NAME.fullmatch(value)}
    return {_DIGEST: settings.get(_DIGEST) or digest(settings, 8)} if settings else {}, {}


def write_settings(release: Path, settings: Settings) -> str | None:
    if not settings:
        return None
    name = digest(settings)
    write_if_changed(release / f"settings-{name}.json", json.dumps(settings, indent=1, sort_keys=True) + "\n")
    return name


class SettingsFiles:
    """Of one release. Each is read, and held to its digest, once."""

    def __init__(self, project: Project, release: str) -> None:
        self._project, self._release = project, release
        self._stored, self.scrubbers = cache(self._read), Scrubbers()

    def of(self, run: Measured) -> Both:
        keep = run.log.keep or self._project.settings.logs
        if run.format < 3 and LOG_FILE in run.stored_files:
            both = _InLog(run, self._project, keep)
            return _OnNeed(both, 0), _OnNeed(both, 1)
        stored = self._stored(run.settings_id) if run.settings_id else {}
        return kept_settings(stored, run.incidental_settings, keep)

    def _read(self, name: str) -> Settings:
        results, file = self._project.results, f"settings-{name}.json"
        # A run may have been moved here from another series.
        if not (path := results / self._release / file).is_file():
            path = next(results.glob(f"*/{file}"), path)
        shown = self._project.shown(path)
        if not path.is_file():
            raise PerfdocsError(
                "A run's settings are missing. Restore it from git.", shown, code="missing-file"
            )
        settings = parse_json(read_text(path, JSON_BYTES, shown), shown)
        if digest(settings) != name:
            raise PerfdocsError("It does not match its digest. Restore it from git.", shown, code="edited")
        return scrubbed_settings(settings, self.scrubbers.usual)


@dataclass
class _InLog:
    """Most commands never ask for the settings of most runs."""

    run: Measured
    project: Project
    keep: Keep

    @cached_property
    def both(self) -> Both:
        return kept_settings(*_in_stored_log(self.run, self.project), self.keep)


class _OnNeed(Mapping[str, str]):
    def __init__(self, log: _InLog, which: int) -> None:
        self._log, self._which = log, which

    @property
    def _settings(self) -> Settings:
        return self._log.both[self._which]

    def __getitem__(self, key: str) -> str:
        return self._settings[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._settings)

    def __len__(self) -> int:
        return len(self._settings)


def _in_stored_log(run: Measured, project: Project) -> Both:
    """Before format 3, a record has none."""
    name = digest([run.digests[LOG_FILE], run.log.index, __version__])
    with suppress(OSError, ValueError):
        settings, incidental = json.loads((project.scratch("settings") / name).read_bytes())
        return settings, incidental
    try:
        readings = read_job(find_jobs(project.root / run.path / LOG_FILE)[0], project.plugins)
    except PerfdocsError:
        return {}, {}
    reading, scrubber = readings[min(run.log.index, len(readings) - 1)], Scrubber()
    both = (
        scrubbed_settings(reading.settings, scrubber),
        scrubbed_settings(reading.incidental_settings, scrubber),
    )
    with suppress(OSError):
        write_if_changed(project.scratch("settings") / name, json.dumps(both))
    return both
