"""Loading results/. A damaged file is a finding, and does not hide the others."""

import os
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from perfdocs.model.releases import release_key
from perfdocs.project.project import Project
from perfdocs.results.cited_file import read_cited
from perfdocs.results.measured import FORMAT, RECORD_FILE, RunRecord
from perfdocs.results.notes import NOTES_FILE, apply_notes
from perfdocs.results.result import Result
from perfdocs.util import limits
from perfdocs.util.files import parse_json, read_bytes
from perfdocs.util.findings import Finding, PerfdocsError, suggest
from perfdocs.util.schema import faults
from perfdocs.util.yamlio import require_format


@dataclass
class Store:
    results: list[Result] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)

    @property
    def releases(self) -> list[str]:
        return sorted({result.release for result in self.results}, key=release_key)

    def require_sound(self) -> "Store":
        for problem in self.problems:
            raise PerfdocsError.of(problem)
        return self

    def of_release(self, release: str) -> list[Result]:
        found = [result for result in self.results if result.release == release]
        if not found:
            raise PerfdocsError(f"results/ has no release '{release}'. {suggest(release, self.releases)}")
        return found


def load_store(project: Project, only_release: str | None = None) -> Store:
    store = Store()
    for release in sorted(_folders(str(project.results)), key=release_key):
        if only_release in (None, release):
            _load_release(project, release, store)
    return store


def _folders(parent: str) -> list[str]:
    try:
        with os.scandir(parent) as entries:
            return sorted(
                entry.name for entry in entries if entry.is_dir() and not entry.name.startswith(".")
            )
    except (FileNotFoundError, NotADirectoryError):
        return []


def _load_release(project: Project, release: str, store: Store) -> None:
    folder, results = project.results / release, []
    for name in _folders(str(folder)):
        for run in _folders(f"{folder}/{name}"):
            try:
                results.append(_measured(project.root, f"results/{release}/{name}/{run}", release))
            except PerfdocsError as problem:
                store.problems.append(problem.finding)
    results.sort(key=lambda result: (result.stored_at, result.id))
    superseded = {earlier for result in results if result.record for earlier in result.record.supersedes}
    for result in results:
        result.superseded = result.id in superseded
    for path in sorted(folder.glob("cited-*.csv")):
        try:
            results += read_cited(path, project.shown(path), release)
        except PerfdocsError as problem:
            store.problems.append(problem.finding)
    if (notes := folder / NOTES_FILE).is_file():
        try:
            store.problems += apply_notes(notes, project.shown(notes), results)
        except PerfdocsError as problem:
            store.problems.append(problem.finding)
    store.results += results


def _measured(root: Path, folder: str, release: str) -> Result:
    shown = f"{folder}/{RECORD_FILE}"
    data = read_bytes(root / shown, limits.JSON_BYTES, shown)
    try:
        record = RunRecord.model_validate_json(data)
    except ValidationError as invalid:
        raw = parse_json(data.decode(errors="replace"), shown)
        if isinstance(raw, dict) and "format" in raw:
            require_format(raw["format"], FORMAT, shown)
        cause = next(faults(invalid))[2].removesuffix(" Add it.")
        raise _damaged(cause, shown) from None
    if not record.id.isalnum() or (record.recipe and not isinstance(record.recipe.get("fields"), dict)):
        raise _damaged("Its id or recipe is malformed.", shown)
    result = as_result(record, release, folder)
    result.checksum = zlib.crc32(data)
    return result


def _damaged(cause: str, shown: str) -> PerfdocsError:
    message = (
        f"The record is damaged: {cause} Restore it from git, or delete its folder and import the log again."
    )
    return PerfdocsError(message, shown, code="broken-record")


def as_result(record: RunRecord, release: str, folder: str) -> Result:
    return Result(
        record.id,
        release,
        record.name,
        record.facts,
        record.figures,
        folder,
        record,
        accepted=record.accepted,
        failed_checks=[check.expression for check in record.checks if not check.passed],
    )
