"""Importing logs: what is new is stored, what is known is skipped, and what grew supersedes."""

import re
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
from perfdocs.recipes.recipe import Recipe, method_of
from perfdocs.results.citing import checked_address
from perfdocs.results.drafts import Draft, ImportOptions, draft_job
from perfdocs.results.identity import KnownJobs
from perfdocs.results.load import load_store
from perfdocs.results.log_copy import raw_sha256, text_sha256
from perfdocs.results.matching import Matcher
from perfdocs.results.measured import Measured
from perfdocs.results.parsing import unread
from perfdocs.results.write import commit_run, writing
from perfdocs.util.files import digest
from perfdocs.util.findings import Finding, PerfdocsError, warning
from perfdocs.util.parallel import parallel_map
from perfdocs.util.secrets import secret_values

_ESSENCE = ("build", "status", "accepted", "window", "figures", "checks", "facts", "recipe")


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
    name: str | None,
    url: str | None,
) -> ImportOptions:
    if reader is not None:
        project.plugins.get(Reader, reader)
    if accept is not None and not accept.strip():
        raise PerfdocsError("--accept needs a reason, which becomes the row's footnote. Give one.")
    if name is not None:
        _require_usable_name(project, name, recipe_name)
    known = (project.catalogue, project.plugins)
    options = ImportOptions(method, *known, reader, None, build, accept, known_secrets=secret_values())
    options = replace(
        options, name=name, url=None if url is None else checked_address(url), has_window=has_window
    )
    return options if recipe_name is None else _under(load_book(project).recipe(recipe_name), options)


def _under(recipe: Recipe, options: ImportOptions) -> ImportOptions:
    own, given = method_of(recipe.stored, recipe.model), options.method
    window = given.window if options.has_window else own.window
    method = replace(own, window=window, statistic=given.statistic, given=given.given)
    return replace(
        options, method=method, recipe=recipe.stored, known_secrets=secret_values(recipe.section("env"))
    )


def _require_usable_name(project: Project, name: str, recipe_name: str | None) -> None:
    if recipe_name is not None:
        raise PerfdocsError("A run of a recipe has the recipe's name. Give --name or --recipe, not both.")
    if not name.strip() or len(name) > 200 or re.search(r"[\x00-\x1f]", name):
        raise PerfdocsError(
            "--name needs one line of at most 200 characters. Give a name such as llama-8b-sft."
        )
    if name in load_book(project).entries:
        raise PerfdocsError(f"--name {name}: a recipe has that name. Give it as --recipe, or choose another.")


def import_jobs(
    project: Project, release: str, jobs: list[JobLogs], options: ImportOptions
) -> Iterator[list[Imported] | Finding]:
    """For each job, its runs, or why it cannot be read. A job that matches no recipe gets a warning too."""
    checked_release(release)
    with writing(project) as staging:
        stored, options = _Release(project, release), replace(options, keep=project.settings.logs)
        matcher, options_key, waiting = Matcher(project), options.key(), []
        for job in jobs:
            try:
                match = None if options.recipe or options.name or not job.chains else matcher.recipe_of(job)
                own = _under(match, options) if isinstance(match, Recipe) else options
                # An import reads a log several times.
                job = replace(job, chains=[[on_disk(log, staging) for log in chain] for chain in job.chains])
                import_key = digest([raw_sha256(job.sources), options_key if own is options else own.key()])
            except PerfdocsError as problem:
                yield unread(job, problem)
                continue
            if isinstance(match, Finding):
                yield match
            if known := stored.whole_job(import_key):
                yield [Imported(run, "unchanged", _stored_errors(run, job.name)) for run in known]
            else:
                waiting.append((job, import_key, own))
        outcomes = parallel_map(partial(draft_job, staging=staging), waiting)
        for (job, _, own), drafts in zip(waiting, outcomes, strict=True):
            if isinstance(drafts, PerfdocsError):
                yield unread(job, drafts)
            else:
                yield [stored.store(draft, own) for draft in drafts]


def _stored_errors(run: Measured, file: str | None) -> list[Finding]:
    return [replace(f, file=file) for f in run.findings if f.severity == "error" and not run.is_passing]


def _essence(run: Measured, stored_format: int) -> list[object]:
    """What an import can change about a job."""
    unknown = ("architecture", "fp8_scaling") if stored_format == 1 else ("architecture",)
    record = run.record() | {"facts": {key: one for key, one in run.facts.items() if key not in unknown}}
    given = (run.is_named and run.name, run.log.url)
    return [*given, *map(run.provenance.get, PROVENANCE_KEYS), *map(record.get, _ESSENCE)]


class _Release:
    """The stored runs of one release, as an import adds to them."""

    def __init__(self, project: Project, name: str) -> None:
        self._project, self._name = project, name
        self._jobs = KnownJobs(project)
        self._by_import: dict[str, list[Measured]] = defaultdict(list)
        self._stepless: list[Measured] = []
        for run in load_store(project, name).runs:
            self._add(run)

    def _add(self, run: Measured) -> None:
        self._jobs.add(run)
        self._by_import[run.log.import_key].append(run)
        self._stepless += [] if run.reports else [run]

    def whole_job(self, import_key: str) -> list[Measured]:
        """The runs of an identical import, unless it was killed between two of them."""
        live = [run for run in self._by_import.get(import_key, ()) if not run.superseded]
        # A plug-in may have been mended since, so what one may have read is read again.
        live = [run for run in live if run.reader in built_in(BuiltinReader) and run.reader != "tensorboard"]
        return live if live and len(live) == live[0].log.runs else []

    def store(self, draft: Draft, options: ImportOptions) -> Imported:
        run = draft.run
        run.supersedes = [one.id for one in self._stepless if not one.superseded and _begins(one, draft)]
        job = self._jobs.find(run)
        standing = self._jobs.standing(job) if job else None
        if standing and (findings := self._reasons_to_keep(standing, draft, options)) is not None:
            shutil.rmtree(draft.folder.parent)
            return Imported(standing, "unchanged", findings)
        commit_run(self._project, self._name, run, draft.folder, after=job[-1].stored_at if job else "")
        self._add(run)
        if standing and standing.withdrawn:
            run.withdrawn = standing.withdrawn
            message = f"notes.yml withdraws this job, so it stays out of the tables: {standing.withdrawn}"
            draft.findings.append(warning("withdrawn", message, draft.sources[0].name))
        return Imported(run, "superseded" if job else "added", draft.findings)

    def _reasons_to_keep(
        self, stored: Measured, draft: Draft, options: ImportOptions
    ) -> list[Finding] | None:
        """None where the new import replaces the stored one, and otherwise what to say of it."""
        run, file = draft.run, draft.sources[0].name if draft.sources else None
        ours, theirs = self._jobs.extent(run), self._jobs.extent(stored)
        if ours < theirs:
            message = f"Run {stored.id} holds a fuller copy of this log. To change it, import that copy."
            return [warning("shorter-copy", message, file)]
        # Format 1 does not record how a log ended.
        if ours[: stored.format + 1] != theirs[: stored.format + 1]:
            return None
        if _essence(run, stored.format) == _essence(stored, stored.format):
            return draft.findings
        # A copy that comes with no facts of its own must not undo those given with the original.
        is_copy = stored.log.job or stored.provenance["sha256"] != run.provenance["sha256"]
        return _stored_errors(stored, file) if is_copy and options.says_nothing else None


def _begins(stepless: Measured, draft: Draft) -> bool:
    """Whether a log that was stored before its first report is the beginning of this one."""
    log, size = draft.run.log, stepless.log.text_bytes
    is_candidate = 0 < size <= log.text_bytes and stepless.log.index == log.index
    return is_candidate and text_sha256(draft.sources, size)[0] == stepless.log.text_sha256
