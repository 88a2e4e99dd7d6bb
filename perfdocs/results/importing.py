"""Importing logs: what is new is stored, what is known is skipped, and what grew supersedes."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from perfdocs.logs.folders import JobLogs
from perfdocs.logs.opening import LogFile, raw_blocks
from perfdocs.project.project import Project
from perfdocs.results.drafts import Draft, ImportOptions, draft_job
from perfdocs.results.load import load_store
from perfdocs.results.log_copy import raw_sha256, text_sha256
from perfdocs.results.measured import STEPS_FILE, RunRecord
from perfdocs.results.result import Result
from perfdocs.results.write import commit_run, writing
from perfdocs.util.files import digest
from perfdocs.util.findings import Finding, PerfdocsError
from perfdocs.util.parallel import parallel_map

_ESSENCE = ("name", "build", "status", "accepted", "window", "figures", "checks", "facts", "recipe")


@dataclass
class Imported:
    result: Result
    action: Literal["added", "superseded", "unchanged"]
    findings: list[Finding]


@dataclass
class JobOutcome:
    job: JobLogs
    runs: list[Imported] = field(default_factory=list)
    problem: PerfdocsError | None = None


def import_jobs(
    project: Project, release: str, jobs: list[JobLogs], options: ImportOptions
) -> Iterator[JobOutcome]:
    with writing(project) as staging:
        stored = _StoredRuns(load_store(project, release).results)
        options_key, waiting = options.key(), []
        for job in jobs:
            try:
                job = _on_disk(job, staging)
                import_key = digest([raw_sha256(job.sources), options_key])
            except PerfdocsError as problem:
                yield JobOutcome(job, problem=problem)
                continue
            if known := stored.whole_job(import_key):
                yield JobOutcome(
                    job, [Imported(one, "unchanged", _stored_findings(one, job)) for one in known]
                )
            else:
                waiting.append((job, import_key))
        outcomes = parallel_map(partial(draft_job, options=options, staging=staging), waiting)
        for (job, _), drafts in zip(waiting, outcomes, strict=True):
            if isinstance(drafts, PerfdocsError):
                yield JobOutcome(job, problem=drafts)
            else:
                yield JobOutcome(job, [_store(project, release, draft, stored) for draft in drafts])


def _on_disk(job: JobLogs, staging: Path) -> JobLogs:
    """A pipe can be read only once, and an import reads a log several times."""
    if len(job.sources) != 1 or (source := job.sources[0]).size is not None:
        return job
    with tempfile.NamedTemporaryFile(dir=staging, delete=False) as copy:
        copy.writelines(raw_blocks(source))
        return replace(job, chains=[[LogFile(source.name, Path(copy.name), copy.tell())]])


def _stored_findings(result: Result, job: JobLogs) -> list[Finding]:
    findings = result.record.findings if result.record and not result.is_passing else []
    return [
        Finding(one.severity, one.code, one.message, job.name) for one in findings if one.severity == "error"
    ]


def _store(project: Project, release: str, draft: Draft, stored: "_StoredRuns") -> Imported:
    earlier = stored.of_same_log(draft)
    for result in earlier:
        if result.record and _says_the_same(result.record, draft.content):
            shutil.rmtree(draft.folder.parent)
            return Imported(result, "unchanged", draft.findings)
    result = commit_run(
        project, release, draft.content | {"supersedes": [one.id for one in earlier]}, draft.folder
    )
    for one in earlier:
        one.superseded = True
    stored.add(result)
    return Imported(result, "superseded" if earlier else "added", draft.findings)


def _says_the_same(record: RunRecord, content: dict[str, Any]) -> bool:
    stated = ("container", "commit", "command", "date")
    return (
        record.digests.get(STEPS_FILE) == content["digests"][STEPS_FILE]
        and all(getattr(record.provenance, key) == content["provenance"][key] for key in stated)
        and record.model_dump(include=set(_ESSENCE)) == {key: content[key] for key in _ESSENCE}
    )


class _StoredRuns:
    """A release's runs, indexed by what recognises a log."""

    def __init__(self, results: list[Result]) -> None:
        self._by_import: dict[str, list[Result]] = defaultdict(list)
        self._by_opening: dict[tuple[str | None, int, str], list[Result]] = defaultdict(list)
        for result in results:
            self.add(result)

    def add(self, result: Result) -> None:
        if result.record:
            log = result.record.log
            self._by_import[log.import_key].append(result)
            self._by_opening[log.job, log.index, log.first_report if result.record.reports else ""].append(
                result
            )

    def whole_job(self, import_key: str) -> list[Result]:
        """The runs of an identical import, unless it was killed between two of them."""
        live = [result for result in self._by_import.get(import_key, ()) if not result.superseded]
        return live if live and live[0].record and len(live) == live[0].record.log.runs else []

    def of_same_log(self, draft: Draft) -> list[Result]:
        log = draft.content["log"]
        candidates = (
            result
            for opening in {log["first_report"], ""}
            for result in self._by_opening.get((log["job"], log["index"], opening), ())
        )
        beginnings: dict[int, str] = {log["text_bytes"]: log["text_sha256"]}

        def is_beginning(record: RunRecord) -> bool:
            size = record.log.text_bytes
            if size > log["text_bytes"]:
                return False
            is_rewritten = not (log["appends"] and record.log.appends) and size < log["text_bytes"]
            if (
                is_rewritten
                and record.reports
                and record.provenance.source == draft.content["provenance"]["source"]
            ):
                return True
            if size not in beginnings:
                beginnings[size] = text_sha256(draft.sources, size)[0]
            return beginnings[size] == record.log.text_sha256

        found = [one for one in candidates if one.record and not one.superseded and is_beginning(one.record)]
        return sorted(found, key=lambda result: result.id)
