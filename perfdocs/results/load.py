"""Loading results/. A damaged file is a finding, and does not hide the others."""

import json
import os
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from perfdocs.measure.doubts import impossible
from perfdocs.measure.figures import added_figures
from perfdocs.measure.method import FEWEST_WINDOW_REPORTS
from perfdocs.model.catalogue import Catalogue
from perfdocs.model.releases import release_key
from perfdocs.project.project import Project
from perfdocs.results.cited import Cited
from perfdocs.results.cited_file import read_cited, tables_of
from perfdocs.results.commands import CommandChanges
from perfdocs.results.identity import KnownJobs, may_share_a_job
from perfdocs.results.measured import FORMAT, LOG_FILE, RECORD_FILE, STEPS_FILE, Measured
from perfdocs.results.notes import NOTES_FILE, read_notes, stray_notes, with_notes
from perfdocs.results.released import RELEASED_FILE, Released, changed_since, read_released
from perfdocs.results.settings_file import SettingsFiles
from perfdocs.results.steps_file import read_steps, window_of
from perfdocs.results.upgrade import upgrade, with_former_id
from perfdocs.util import limits
from perfdocs.util.files import parse_json, read_bytes, slug
from perfdocs.util.findings import Finding, PerfdocsError, noting, suggest
from perfdocs.util.schema import faults
from perfdocs.util.yamlio import require_format

Result = Measured | Cited
RECORD = TypeAdapter(Measured)
_RUN_FILES = {RECORD_FILE, STEPS_FILE, LOG_FILE}


def runs_among(results: Iterable[Result]) -> list[Measured]:
    return [result for result in results if isinstance(result, Measured)]


@dataclass
class Store:
    # From the project's root.
    folder: str
    results: list[Result] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)
    released: dict[str, Released] = field(default_factory=dict)
    # The files that were seen, and are no part of a run.
    other_files: list[str] = field(default_factory=list)

    @property
    def runs(self) -> list[Measured]:
        return runs_among(self.results)

    @property
    def releases(self) -> list[str]:
        return sorted({result.release for result in self.results}, key=release_key)

    def require_sound(self) -> "Store":
        for problem in self.problems:
            raise PerfdocsError.of(problem)
        return self

    def require_release(self, release: str) -> None:
        if release not in self.releases:
            raise PerfdocsError(
                f"{self.folder}/ has no release '{release}'. {suggest(release, self.releases)}"
            )


def load_store(project: Project, only_release: str | None = None, known: Mapping[str, Store] = {}) -> Store:
    """`known` has a store for each release that needs no loading."""
    store = Store(project.settings.results)
    for release in sorted(_folders(str(project.results), store.other_files), key=release_key):
        if release in known:
            store.results += known[release].results
            store.released |= known[release].released
            store.other_files += known[release].other_files
        elif only_release in (None, release):
            _load_release(project, release, store)
    if only_release is None:
        store.problems += stray_notes(project, store.other_files)
    return store


def mentions(project: Project, release: str, text: str, name: str | None = None) -> bool:
    """Whether a record of the release, or of one name in it, may hold this text. Far cheaper than loading."""
    folder, wanted = project.results / release, json.dumps(text)[1:-1].encode()
    for own in [slug(name)] if name else _folders(str(folder)):
        for run in _folders(f"{folder}/{own}"):
            with suppress(OSError):
                if wanted in Path(f"{folder}/{own}/{run}/{RECORD_FILE}").read_bytes():
                    return True
    return False


def release_folders(project: Project) -> list[str]:
    return sorted(_folders(str(project.results)), key=release_key)


def run_folders(project: Project, release: str, other_files: list[str] | None = None) -> list[str]:
    """From the project's root."""
    top = str(project.results / release)
    return [
        f"{project.settings.results}/{release}/{name}/{run}"
        for name in _folders(top, other_files)
        for run in _folders(f"{top}/{name}", other_files)
    ]


def _folders(parent: str, files: list[str] | None = None) -> list[str]:
    """The paths of its other entries are added to `files`."""
    try:
        entries = list(os.scandir(parent))
    except (FileNotFoundError, NotADirectoryError):
        return []
    if files is not None:
        files += (one.path for one in entries if not one.is_dir())
    return sorted(one.name for one in entries if one.is_dir() and not one.name.startswith("."))


def load_runs(project: Project, folders: Iterable[str], files: SettingsFiles, store: Store) -> list[Measured]:
    """Of one release, oldest first and without their notes. What else is found is added to `store`."""
    runs = []
    for run in folders:
        present = set(os.listdir(place := f"{project.root}/{run}"))  # noqa: PTH208 - Path is slow
        store.other_files += (f"{place}/{other}" for other in present - _RUN_FILES)
        # When git removes a run, a file manager's own file may keep its folder.
        if present & _RUN_FILES:
            with noting(store.problems):
                runs.append(_measured(project, run, present, files))
    changes = CommandChanges(project)
    runs = [run.replaced(command_changes=changes) if run.log.job else run for run in runs]
    runs.sort(key=lambda run: (run.stored_at, run.id))
    if not may_share_a_job(runs):
        return runs
    known = KnownJobs(project)
    jobs = [known.add(run) for run in runs]
    return [
        run.replaced(imports=tuple(job), superseded=run is not known.fullest(job)) if len(job) > 1 else run
        for run, job in zip(runs, jobs, strict=True)
    ]


def _load_release(project: Project, release: str, store: Store) -> None:
    folder, folders = project.results / release, run_folders(project, release, store.other_files)
    results: list[Result] = [*load_runs(project, folders, SettingsFiles(project, release), store)]
    cited: list[Cited] = []
    for path in sorted(folder.glob("cited-*.csv")):
        with noting(store.problems):
            cited += (_cited(row, project.catalogue) for row in read_cited(path, project.shown(path)))
    for number, table in enumerate(tables_of(cited)):
        # Two branches may have given their tables the same number.
        results += (row.replaced(table=number, release=release) for row in table)
    if (notes := folder / NOTES_FILE).is_file():
        with noting(store.problems):
            results, problems = with_notes(read_notes(notes, project.shown(notes)), results)
            store.problems += problems
    if (folder / RELEASED_FILE).exists():
        with noting(store.problems):
            shown = project.shown(folder / RELEASED_FILE)
            store.released[release] = record = read_released(folder, shown)
            results = [_as_released(one, record) for one in results]
            ids = [(one.id, *(one.earlier_ids if isinstance(one, Cited) else ())) for one in results]
            store.problems += changed_since(record, ids, shown)
    store.results += results


def _as_released(run: Result, record: Released) -> Result:
    if not (isinstance(run, Measured) and run.recipe and (standing := record.results.get(run.id))):
        return run
    return run.replaced(standing=standing, failed_checks=standing.failed_checks or [])


def _cited(row: Cited, catalogue: Catalogue) -> Cited:
    peak, figures = catalogue.peak_tflops(row.facts.get("system"), row.facts.get("precision")), row.figures
    if peak and (tflops := figures["tflops_per_gpu"]):
        figures = figures | {"mfu": figures["mfu"] or tflops / peak}
    return with_former_id(row).replaced(peak_tflops=peak, figures=figures)


def _measured(project: Project, folder: str, present: set[str], files: SettingsFiles) -> Measured:
    shown = f"{folder}/{RECORD_FILE}"
    data = read_bytes(f"{project.root}/{shown}", limits.JSON_BYTES, shown)
    try:
        run = RECORD.validate_json(data)
    except ValidationError as invalid:
        raw = parse_json(data.decode(errors="replace"), shown)
        if isinstance(raw, dict) and "format" in raw:
            require_format(raw["format"], FORMAT, shown)
        cause = next(faults(invalid))[2].removesuffix(" Add it.")
        raise _damaged(cause, shown) from None
    if (
        not f"{run.id}{run.settings_id}".isalnum()
        or not run.id
        or (run.recipe and not isinstance(run.recipe.get("fields"), dict))
        or (run.recipe and not isinstance(run.recipe.get("overrides", {}), dict))
    ):
        raise _damaged("Its id or recipe is malformed.", shown)
    catalogue = project.catalogue
    run = upgrade(run, data, catalogue, files.scrubbers)
    figures = dict.fromkeys(catalogue.metrics) | run.figures
    absent = tuple(name for name in run.digests if name not in present)
    if (
        catalogue.added_metrics
        and STEPS_FILE not in absent
        and run.window["reports"] >= FEWEST_WINDOW_REPORTS
    ):
        window = window_of(read_steps(project.root / folder / STEPS_FILE))
        figures |= added_figures(window, catalogue, project.plugins)
    run = run.replaced(
        **_by_todays_peak(run, figures, catalogue),
        release=folder.split("/")[-3],
        path=folder,
        checksum=zlib.crc32(data),
        harmless=project.harmless,
        repeats_if_alike=project.settings.repeats == "alike",
        absent_files=absent,
    )
    settings, incidental = files.of(run)
    return run.replaced(settings=settings, incidental_settings=incidental)


def _by_todays_peak(run: Measured, figures: dict[str, float | None], catalogue: Catalogue) -> dict[str, Any]:
    """A peak is no measurement, so MFU follows the catalogue, and so does all that rests on MFU."""
    peak = catalogue.peak_tflops(run.facts.get("system"), run.facts.get("precision"))
    tflops, outcomes, findings = figures.get("tflops_per_gpu"), run.outcomes, run.findings
    if peak != run.peak_tflops:
        figures = figures | {"mfu": tflops / peak if tflops and peak else None}
        outcomes = {check: passed for check, passed in outcomes.items() if "mfu" not in check}
    if tflops:
        findings = [finding for finding in findings if finding.code != "impossible-mfu"]
        findings += impossible(None, run.facts, figures, catalogue)
    return {"peak_tflops": peak, "figures": figures, "outcomes": outcomes, "findings": findings}


def _damaged(cause: str, shown: str) -> PerfdocsError:
    message = f"The record is damaged: {cause} Restore it from git, or delete its folder and import it again."
    return PerfdocsError(message, shown, code="broken-record")
