"""The one way out of results/. Stored files stay as they are, and leave under today's rules and settings."""

import gzip
import json
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perfdocs.importing.log_copy import copy_log, for_figures
from perfdocs.logs.opening import LogFile
from perfdocs.logs.reader import Reader
from perfdocs.project.project import Project
from perfdocs.results.measured import LOG_FILE, NO_READER, RECORD_FILE, SERIES_FILE, STEPS_FILE, Measured
from perfdocs.results.scrubbing import TEXT_KEYS, scrubbed_tags, scrubbed_texts, scrubber_for
from perfdocs.results.settings_file import kept_settings
from perfdocs.results.steps_file import read_series, read_steps, write_series, write_steps
from perfdocs.results.upgrade import follows_rules
from perfdocs.util.files import read_bytes, refuse_lfs_pointer
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.limits import JSON_BYTES, Keep
from perfdocs.util.secrets import Scrubber
from perfdocs.util.secrets.scrubber import without_user_names


@dataclass(frozen=True)
class PublicCopy:
    # By name: the stored file itself where all of it may leave, or else what may.
    files: dict[str, Path | bytes]
    record: dict[str, Any]
    # The content of its log.gz, if it has one.
    log: bytes | None
    is_trimmed: bool


def public_copy(run: Measured, project: Project) -> PublicCopy:
    folder, keep = project.root / run.path, run.log.keep or project.settings.logs
    stored = json.loads(read_bytes(folder / RECORD_FILE, JSON_BYTES, f"{run.path}/{RECORD_FILE}"))
    scrubber = scrubber_for(stored)
    files: dict[str, Path | bytes] = {name: folder / name for name in run.stored_files}
    log, is_trimmed, is_clean = None, run.log.trimmed or keep == "used", follows_rules(run)
    if files.pop(LOG_FILE, None) and keep in ("full", "used"):
        log = stored_log = _unpacked(folder / LOG_FILE)
        is_clean = is_clean and not scrubber.knows_one_in(log)
        if not (is_clean and is_trimmed == run.log.trimmed):
            log, was_cut = _copied_anew(run, keep, scrubber, project)
            is_trimmed |= was_cut
        if log:
            files = {
                LOG_FILE: folder / LOG_FILE if log == stored_log else gzip.compress(log, 6, mtime=0)
            } | files
    if STEPS_FILE in files and (keep == "figures" or not is_clean):
        files |= _changed_tables(run, keep, scrubber, project)
    record = stored | scrubbed_texts(stored, scrubber)
    if incidental := record.get("incidental_settings"):
        record["incidental_settings"] = kept_settings({}, incidental, keep)[1]
    # Only here, since a recipe's paths tell whether a run is stale.
    record |= {key: without_user_names(record[key]) for key in TEXT_KEYS if key in record}
    files[RECORD_FILE] = (
        folder / RECORD_FILE if record == stored else f"{json.dumps(record, indent=1)}\n".encode()
    )
    return PublicCopy(files, record, log or None, is_trimmed)


def _unpacked(log: Path) -> bytes:
    try:
        with log.open("rb") as packed:
            refuse_lfs_pointer(packed.read(100), log)
        with gzip.open(log) as stream:
            # A stored log is trimmed, so this bound only stops a replaced file.
            return stream.read(JSON_BYTES)
    except (OSError, EOFError, zlib.error):
        raise PerfdocsError("The stored log is missing or damaged. Restore it from git.", log) from None


def _copied_anew(run: Measured, keep: Keep, scrubber: Scrubber, project: Project) -> tuple[bytes, bool]:
    """The log as an import would store it today, and whether that cuts it."""
    source = LogFile.of(project.root / run.path / LOG_FILE)
    with tempfile.TemporaryDirectory() as folder:
        try:
            is_read = keep == "used" and run.reader != NO_READER
            reader = project.plugins.knowing(run.facts).get(Reader, run.reader) if is_read else None
            # An old copy's size is no reason to cut it, so a full one needs no reader.
            copy = copy_log(
                [source], Path(folder, LOG_FILE), scrubber.known, reader, keep, project.plugins, False
            )
        except PerfdocsError:
            # As when its reader's plug-in is gone. Nothing then tells which lines may leave.
            return b"", False
        return _unpacked(Path(folder, LOG_FILE)), copy.trimmed


def _changed_tables(run: Measured, keep: Keep, scrubber: Scrubber, project: Project) -> dict[str, bytes]:
    folder = project.root / run.path
    old_rows = rows = read_steps(folder / STEPS_FILE)
    old_series = series = read_series(folder / SERIES_FILE) if SERIES_FILE in run.stored_files else {}
    if keep == "figures" and not run.recipe:
        rows, series = for_figures(rows, series, project.catalogue, project.plugins)
    rows, series = scrubbed_tags(rows, scrubber), scrubbed_tags(series, scrubber)
    if (rows.keys(), series.keys()) == (old_rows.keys(), old_series.keys()):
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        write_steps(Path(scratch, STEPS_FILE), rows)
        if old_series:
            write_series(Path(scratch, SERIES_FILE), series)
        return {path.name: path.read_bytes() for path in Path(scratch).iterdir()}
