"""Adding runs to results/: whole or not at all, and one writer at a time."""

import errno
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from perfdocs.project.project import Project
from perfdocs.results.load import as_result
from perfdocs.results.measured import RECORD_FILE, RunRecord, run_id
from perfdocs.results.result import Result
from perfdocs.util.files import slug


@contextmanager
def writing(project: Project) -> Iterator[Path]:
    """Holds the store's lock, and gives a folder in which to prepare runs, outside results/."""
    with FileLock(project.scratch("locks") / "results.lock"):
        staging = project.scratch("staging")
        try:
            yield staging
        finally:
            # This also clears what a killed writer left.
            shutil.rmtree(staging, ignore_errors=True)


def commit_run(project: Project, release: str, content: dict[str, Any], prepared: Path) -> Result:
    """Complete a prepared folder with its record, and move it into place in one step."""
    stored_at = datetime.now(UTC).isoformat(timespec="microseconds")
    record = RunRecord.model_validate(content | {"id": "", "stored_at": stored_at}).model_dump()
    record["id"] = run_id(record)
    (prepared / RECORD_FILE).write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    folder = project.results / release / slug(record["name"]) / record["id"]
    folder.parent.mkdir(parents=True, exist_ok=True)
    if folder.exists():
        # Only a run whose record no longer loads can be in the way: a sound one is recognised earlier.
        folder.rename(prepared.with_name(f"{prepared.name}-damaged"))
    try:
        prepared.rename(folder)
    except OSError as problem:
        if problem.errno != errno.EXDEV:
            raise
        nearby = folder.with_name(f".{folder.name}")
        shutil.copytree(prepared, nearby, dirs_exist_ok=True)
        nearby.rename(folder)
    return as_result(RunRecord.model_validate(record), release, project.shown(folder))
