"""Importing logs: checking the flags, finding each job's recipe, and reading the jobs on every core."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from perfdocs.importing.drafts import ImportOptions, draft_job
from perfdocs.importing.labels import path_below
from perfdocs.importing.log_copy import raw_sha256
from perfdocs.importing.overrides import overrides_of
from perfdocs.importing.parse_logs import unread, usual_method
from perfdocs.importing.storing import Imported, StoredRelease
from perfdocs.importing.writing import checked_address, writing
from perfdocs.logs.detect import on_disk
from perfdocs.logs.folders import JobLogs, Started
from perfdocs.logs.reader import Reader
from perfdocs.measure.method import Method
from perfdocs.model.releases import checked_release
from perfdocs.project.locate import SETTINGS_FILE
from perfdocs.project.project import Project
from perfdocs.project.settings import SourceSettings
from perfdocs.recipes.book import Book, load_book
from perfdocs.recipes.recipe import Recipe, method_of
from perfdocs.recipes.tree import Tree
from perfdocs.util.files import digest
from perfdocs.util.findings import Finding, PerfdocsError, warning
from perfdocs.util.limits import Keep
from perfdocs.util.parallel import parallel_map
from perfdocs.util.secrets import remember_secrets, secret_values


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
    credit: str | None,
    keep: Keep | None,
) -> ImportOptions:
    if reader is not None:
        project.plugins.get(Reader, reader)
    if accept is not None and not accept.strip():
        raise PerfdocsError("--accept needs a reason, which becomes the row's footnote. Give one.")
    if name is not None:
        _require_usable_name(project, name, recipe_name)
    if credit is not None and not _is_one_line(credit, 300):
        raise PerfdocsError("--credit needs one line of at most 300 characters. Say who ran it.")
    known = (project.catalogue, project.plugins)
    options = ImportOptions(method, *known, reader, None, build, accept, known_secrets=secret_values())
    options = replace(
        options, name=name, url=None if url is None else checked_address(url), has_window=has_window
    )
    options = replace(options, credit=credit and credit.strip(), own_keep=keep, usual=usual_method(project))
    return options if recipe_name is None else _under(load_book(project).recipe(recipe_name), options)


def _under(recipe: Recipe, options: ImportOptions) -> ImportOptions:
    own, given = method_of(recipe.stored, recipe.model, options.usual), options.method
    window = given.window if options.has_window else own.window
    method = replace(
        own, window=window, statistic=given.statistic, given=given.given, defaults=given.defaults
    )
    return replace(
        options, method=method, recipe=recipe.stored, known_secrets=secret_values(recipe.section("env"))
    )


def _is_one_line(text: str, longest: int) -> bool:
    return bool(text.strip()) and len(text) <= longest and not re.search(r"[\x00-\x1f]", text)


def _require_usable_name(project: Project, name: str, recipe_name: str | None) -> None:
    if recipe_name is not None:
        raise PerfdocsError("A run of a recipe has the recipe's name. Give --name or --recipe, not both.")
    if not _is_one_line(name, 200):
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
    if options.label_from and jobs and not any(map(options.labels_of, jobs)):
        example = path_below(options.folder or Path.cwd(), jobs[0].name)
        advice = f"Write a path such as {example}, with {{NAME}} for each label and * for any other text."
        raise PerfdocsError(f"--label-from {' or '.join(options.label_from)} matches no log. {advice}")
    with writing(project) as staging:
        stored, options = (
            StoredRelease(project, release, staging, options),
            replace(options, keep=project.settings.logs),
        )
        matcher, options_key, waiting = Matcher(project), options.key(), []
        for job in jobs:
            try:
                match = matcher.recipe_of(job, options)
                own = _under(match, options) if isinstance(match, Recipe) else options
                # An import reads a log several times.
                job = replace(job, chains=[[on_disk(log, staging) for log in chain] for chain in job.chains])
                keys = [raw_sha256(job.sources), options_key if own is options else own.key()]
                import_key = digest([*keys, *options.labels_of(job).values()])
            except PerfdocsError as problem:
                yield unread(job, problem)
                continue
            if known := stored.whole_job(import_key, job.name):
                yield from _with_warning(known, match)
            else:
                waiting.append(((job, import_key, own), match))
        # Of a job's copies the first is stored, so those with labels come first.
        waiting.sort(key=lambda one: not options.labels_of(one[0][0]))
        outcomes = parallel_map(partial(draft_job, staging=staging), [work for work, _ in waiting])
        for (work, match), drafts in zip(waiting, outcomes, strict=True):
            try:
                if isinstance(drafts, PerfdocsError):
                    raise drafts
                runs = [stored.store(draft, work, number, options) for number, draft in enumerate(drafts)]
            except PerfdocsError as problem:
                yield unread(work[0], problem)
            else:
                yield from _with_warning(runs, match)
        if not options.recipe:
            yield from stored.possible_repeats()


def _with_warning(runs: list[Imported], match: Recipe | Finding | None) -> Iterator[list[Imported] | Finding]:
    """A job that matches no recipe may have kept the recipe or the name of an earlier import."""
    if isinstance(match, Finding) and not all(one.result.recipe or one.result.is_named for one in runs):
        yield match
    yield runs


class Matcher:
    def __init__(self, project: Project) -> None:
        self._project = project

    @cached_property
    def _book(self) -> Book:
        return load_book(self._project)

    def recipe_of(self, job: JobLogs, options: ImportOptions) -> Recipe | Finding | None:
        """With what the job was launched with on top. None where `options` say all that there is."""
        launcher, settings = job.launcher, self._project.settings
        if options.name or options.launched or not (job.chains and launcher and launcher.source):
            return None
        if launcher.source not in {source.kind for source in settings.sources}:
            return None
        if (started := launcher.started(Path(job.name))) is None:
            return None if options.recipe else _unmatched(job, "its folder does not say which recipe it ran")
        remember_secrets(started.env)
        if options.recipe:
            recipe = self._book.recipe(options.recipe["name"])
            # A YAML recipe is a person's word for the overrides, in a spelling of its own.
            if recipe.parents or not recipe.config.launch:
                return None
        elif isinstance(found := self._asked_for(job, launcher.source, started), Finding):
            return found
        else:
            recipe = found
        return replace(recipe, overrides=overrides_of(recipe, started, settings.clusters.values()))

    def _asked_for(self, job: JobLogs, kind: str, started: Started) -> Recipe | Finding:
        if not (name := next((name for name in started.names if name in self._book.entries), None)):
            own = (source for source in self._project.settings.sources if source.kind == kind)
            wider = self._book_of([source.model_copy(update={"select": started.names}) for source in own])
            if name := next((name for name in started.names if name in wider.entries), None):
                advice = f"Add it to 'select' in {SETTINGS_FILE}, beside the suites in use, and import again."
                return _unmatched(job, f"its source does not select {name}", advice)
            return _unmatched(job, f"no recipe that 'sources' gives is named {started.names[0]}")
        # The job's own copy of the code may be older than the checkout.
        then = started.code and self._book_of([SourceSettings(kind=kind, select=[name])], Tree(started.code))
        if not (recipe := (then and then.recipes.get(name)) or self._book.recipes.get(name)):
            advice = "Mend what 'perfdocs lint' shows, and import again."
            return _unmatched(job, f"its recipe {name} cannot be read", advice)
        if started.gpus not in (None, recipe.get("gpus")):
            return _unmatched(job, f"it ran {name} on {started.gpus} GPUs, not {recipe.get('gpus')}")
        return recipe

    def _book_of(self, sources: list[SourceSettings], tree: Tree | None = None) -> Book:
        settings = self._project.settings.model_copy(update={"sources": sources})
        return load_book(replace(self._project, settings=settings), tree)


def _unmatched(job: JobLogs, cause: str, advice: str = "To give it one, import it with --recipe.") -> Finding:
    return warning("unmatched", f"Stored without a recipe, since {cause}. {advice}", job.name)
