"""Whether a stored result still follows from its steps, its window and its digests."""

import hashlib
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from perfdocs.measure.figures import METHOD_VERSION, Constants, figure_values
from perfdocs.measure.method import FEWEST_WINDOW_REPORTS
from perfdocs.model import to_target
from perfdocs.model.releases import is_version, may_be_renamed
from perfdocs.model.steps import length
from perfdocs.project.project import Project
from perfdocs.results.load import RECORD, release_folders, run_folders
from perfdocs.results.measured import LOG_FILE, RECORD_FILE, SERIES_FILE, STEPS_FILE, Measured
from perfdocs.results.steps_file import read_series, steps_in, window_of
from perfdocs.results.upgrade import has_lost_steps, matches_its_id
from perfdocs.util.files import read_bytes, refuse_lfs_pointer
from perfdocs.util.findings import Finding, PerfdocsError, error, noting, warning
from perfdocs.util.limits import JSON_BYTES
from perfdocs.util.parallel import parallel_map

_RESTORE = "Restore it from git; to change a result, import its log again or use notes.yml."


def verify_runs(project: Project) -> dict[str, list[Finding]]:
    """By folder, the faults of the stored runs."""
    folders = [run for release in release_folders(project) for run in run_folders(project, release)]
    found = parallel_map(partial(_faults_of, root=project.root), folders)
    return {folder: own for folder, own in zip(folders, found, strict=True) if own}


def _faults_of(shown: str, root: Path) -> list[Finding]:
    try:
        return verify_run(shown, root)
    except (PerfdocsError, ValidationError):
        return [error("broken-record", f"The record cannot be read. {_RESTORE}", shown)]


def verify_run(shown: str, root: Path) -> list[Finding]:
    """Takes a run's folder, which is cheap to send to another process."""
    folder = root / shown
    record = RECORD.validate_json(raw := read_bytes(f"{folder}/{RECORD_FILE}", JSON_BYTES))
    findings: list[Finding] = []
    release = shown.split("/")[-3]
    record = record.replaced(absent_files=() if is_version(release) else _pruned_files(folder))
    files = {}
    for name in record.stored_files:
        with noting(findings):
            files[name] = _with_digest(f"{folder}/{name}", record.digests[name], f"{shown}/{name}")
    if findings:
        return findings
    is_renamed = record.id != folder.name or not matches_its_id(raw, record)
    drift = list(_drift(folder, record, files.get(STEPS_FILE, b""))) if record.has_steps else []
    if edits := drift or ["The record does not match its id."] * is_renamed:
        return [error("edited", f"{edit} {_RESTORE}", f"{shown}/{RECORD_FILE}") for edit in edits]
    if record.stored_for and not may_be_renamed(record.stored_for, release):
        message = f"The run was stored for {record.stored_for}, and is no measurement of {release}."
        return [error("edited", f"{message} Move it back, or delete it and import its log here.", shown)]
    return []


def _pruned_files(folder: Path) -> tuple[str, ...]:
    """What a run of a series may lack. A file that is there is always verified."""
    spare = (LOG_FILE, STEPS_FILE, SERIES_FILE) if has_lost_steps(folder) else (LOG_FILE,)
    return tuple(name for name in spare if not (folder / name).exists())


def _with_digest(path: str, expected: str, shown: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as stream:  # noqa: PTH123 - a Path for each of 30,000 files is slow
            data = stream.readall()
    except (FileNotFoundError, IsADirectoryError):
        raise PerfdocsError(f"The file is missing. {_RESTORE}", shown, code="missing-file") from None
    if hashlib.sha256(data).hexdigest() != expected:
        refuse_lfs_pointer(data, shown)
        # git may check a text file out with other line ends.
        if hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest() != expected:
            raise PerfdocsError(f"It does not match its digest. {_RESTORE}", shown, code="edited")
    return data


def copied_runs(runs: list[Measured]) -> Iterator[Finding]:
    """A series may be renamed, so a copy shows by its original being there too."""
    first: dict[tuple[str, str], Measured] = {}
    for run in sorted(runs, key=lambda run: run.stored_for != run.release):
        twin = first.setdefault((run.id, run.stored_at), run)
        # `verify_runs` names a run that is in the wrong place whether or not it is a copy.
        if twin.release != run.release and may_be_renamed(run.stored_for or run.release, run.release):
            message = f"The run is also in {twin.release}, as a copy. Delete it where it was not measured."
            # Where a record does not name its release, neither can be told to be the copy.
            yield (error if run.stored_for else warning)("copied-run", message, run.path)


def differ(stored: float | None, found: float | None) -> bool:
    return not math.isclose(stored, found, rel_tol=1e-6) if stored and found else stored != found


def _drift(folder: Path, record: Measured, stored: bytes) -> Iterator[str]:
    try:
        steps = steps_in(stored, STEPS_FILE)
        timed = to_target.figures(read_series(folder / SERIES_FILE) if SERIES_FILE in record.digests else {})
    except PerfdocsError as problem:
        yield problem.finding.message
        return
    window, figures = (
        window_of(steps),
        {name: one for name, one in record.figures.items() if name not in timed},
    )
    edges = (int(window["step"][0]), int(window["step"][-1])) if length(window) else (None, None)
    if [*edges, length(window)] != [record.window["first"], record.window["last"], record.window["reports"]]:
        yield "The stored window is not the one that steps.csv marks."
    elif wrong := [name for name, one in timed.items() if differ(record.figures.get(name), one)]:
        yield f"{wrong[0]} is not what its stored clock gives, which is {timed[wrong[0]]}."
    elif length(window) < FEWEST_WINDOW_REPORTS:
        yield from (f"{name} has no window to follow from." for name, one in figures.items() if one)
    elif record.versions.get("method") == METHOD_VERSION:
        constants = Constants(record.flops_per_token, record.peak_tflops)
        # A batch size given on import replaces the logged one.
        as_given = {name: values for name, values in window.items() if name != "global_batch_size"}
        faults = []
        for steps in (window, as_given):
            found = figure_values(steps, record.facts, constants, record.window["statistic"])
            faults.append(
                [
                    f"{name} is stored as {stored}, but its steps give {found.get(name)}."
                    for name, stored in figures.items()
                    if name != "peak_memory_gib" and differ(stored, found.get(name))
                ]
            )
            if not faults[-1]:
                return
        yield from faults[0]
