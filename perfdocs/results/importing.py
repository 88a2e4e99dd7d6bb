"""Importing logs: what is new is stored, what is known is skipped, and what grew supersedes."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from perfdocs.logs.console import BuiltinReader
from perfdocs.logs.detect import on_disk
from perfdocs.logs.folders import JobLogs
from perfdocs.logs.reader import Reader
from perfdocs.measure.method import Method
from perfdocs.model.facts import PROVENANCE_KEYS
from perfdocs.model.releases import checked_release
from perfdocs.project.plugins import built_in
from perfdocs.project.project import Project
from perfdocs.recipes.book import load_book
from perfdocs.recipes.recipe import method_of
from perfdocs.results.drafts import Draft, ImportOptions, draft_job
from perfdocs.results.load import load_store
from perfdocs.results.log_copy import raw_sha256, text_sha256
from perfdocs.results.measured import STEPS_FILE, Measured
from perfdocs.results.parsing import unread
from perfdocs.results.write import commit_run, writing
from perfdocs.util.files import digest
from perfdocs.util.findings import Finding, PerfdocsError
from perfdocs.util.parallel import parallel_map
from perfdocs.util.secrets import secret_values

_ESSENCE = ("name", "build", "status", "accepted", "window", "figures", "checks", "facts", "recipe")


@dataclass
class Imported:
    result: Measured
    action: Literal["added", "superseded", "unchanged"]
    findings: list[Finding]


def import_options(
    project: Project,
    method: Method,
    *,
    has_window: bool,
    reader: str | None,
    recipe_name: str | None,
    build: str | None,
    accept: str | None,
) -> ImportOptions:
    if reader is not None:
        project.plugins.get(Reader, reader)
    if accept is not None and not accept.strip():
        raise PerfdocsError("--accept needs a reason, which becomes the row's footnote. Give one.")
    recipe = load_book(project).recipe(recipe_name) if recipe_name is not None else None
    if recipe:
        own = method_of(recipe.stored, recipe.model)
        window = method.window if has_window else own.window
        method = replace(own, window=window, statistic=method.statistic, given=method.given)
    secrets = secret_values(recipe.section("env") if recipe else {})
    stored = recipe.stored if recipe else None
    known = (project.catalogue, project.plugins)
    return ImportOptions(method, *known, reader, stored, build, accept, known_secrets=secrets)


def import_jobs(
    project: Project, release: str, jobs: list[JobLogs], options: ImportOptions
) -> Iterator[list[Imported] | Finding]:
    """For each job, its runs, or why it cannot be read."""
    checked_release(release)
    with writing(project) as staging:
        stored = _StoredRuns(load_store(project, release).runs)
        options_key, waiting = options.key(), []
        for job in jobs:
            try:
                # An import reads a log several times.
                job = replace(job, chains=[[on_disk(log, staging) for log in chain] for chain in job.chains])
                import_key = digest([raw_sha256(job.sources), options_key])
            except PerfdocsError as problem:
                yield unread(job, problem)
                continue
            if known := stored.whole_job(import_key):
                yield [Imported(run, "unchanged", _stored_errors(run, job)) for run in known]
            else:
                waiting.append((job, import_key))
        outcomes = parallel_map(partial(draft_job, options=options, staging=staging), waiting)
        for (job, _), drafts in zip(waiting, outcomes, strict=True):
            if isinstance(drafts, PerfdocsError):
                yield unread(job, drafts)
            else:
                yield [_store(project, release, draft, stored) for draft in drafts]


def _stored_errors(run: Measured, job: JobLogs) -> list[Finding]:
    return [replace(f, file=job.name) for f in run.findings if f.severity == "error" and not run.is_passing]


def _store(project: Project, release: str, draft: Draft, stored: "_StoredRuns") -> Imported:
    earlier = stored.of_same_log(draft)
    for run in earlier:
        if _essence(run) == _essence(draft.run):
            shutil.rmtree(draft.folder.parent)
            return Imported(run, "unchanged", draft.findings)
    draft.run.supersedes = [run.id for run in earlier]
    commit_run(project, release, draft.run, draft.folder)
    for run in earlier:
        run.superseded = True
    stored.add(draft.run)
    return Imported(draft.run, "superseded" if earlier else "added", draft.findings)


def _essence(run: Measured) -> list[object]:
    record = run.record()
    stated = map(run.provenance.get, PROVENANCE_KEYS)
    return [run.digests.get(STEPS_FILE), *stated, *map(record.get, _ESSENCE)]


class _StoredRuns:
    """A release's runs, indexed by what recognises a log."""

    def __init__(self, runs: list[Measured]) -> None:
        self._by_import: dict[str, list[Measured]] = defaultdict(list)
        self._by_opening: dict[tuple[str | None, int, str], list[Measured]] = defaultdict(list)
        for run in runs:
            self.add(run)

    def add(self, run: Measured) -> None:
        self._by_import[run.log.import_key].append(run)
        self._by_opening[run.log.job, run.log.index, run.log.first_report if run.reports else ""].append(run)

    def whole_job(self, import_key: str) -> list[Measured]:
        """The runs of an identical import, unless it was killed between two of them."""
        live = [run for run in self._by_import.get(import_key, ()) if not run.superseded]
        # A plug-in may have been mended since, so what one may have read is read again.
        live = [run for run in live if run.reader in built_in(BuiltinReader) and run.reader != "tensorboard"]
        return live if live and len(live) == live[0].log.runs else []

    def of_same_log(self, draft: Draft) -> list[Measured]:
        log = draft.run.log
        openings = {(log.job, log.index, opening) for opening in (log.first_report, "")}
        candidates = (run for opening in openings for run in self._by_opening.get(opening, ()))
        beginnings = {log.text_bytes: log.text_sha256}

        def is_beginning(run: Measured) -> bool:
            if (size := run.log.text_bytes) > log.text_bytes:
                return False
            is_rewritten = not (log.appends and run.log.appends) and size < log.text_bytes
            if is_rewritten and run.reports and run.source == draft.run.source:
                return True
            if size not in beginnings:
                beginnings[size] = text_sha256(draft.sources, size)[0]
            return beginnings[size] == run.log.text_sha256

        return sorted((r for r in candidates if not r.superseded and is_beginning(r)), key=lambda r: r.id)
