"""From a job's logs to runs that are ready to store. This part runs on every core."""

import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from perfdocs.importing.labels import labels_in, path_below
from perfdocs.importing.log_copy import copy_log, for_figures, raw_sha256
from perfdocs.importing.measuring import every_step, measure
from perfdocs.logs.folders import JobLogs
from perfdocs.logs.launches import Reading
from perfdocs.logs.opening import LogFile
from perfdocs.logs.reader import Reader
from perfdocs.logs.reading import read_job
from perfdocs.measure.method import Method
from perfdocs.model.catalogue import Catalogue
from perfdocs.model.steps import column
from perfdocs.model.to_target import started_at
from perfdocs.project.plugins import Plugins
from perfdocs.recipes.recipe import StoredRecipe
from perfdocs.results.identity import report_key
from perfdocs.results.load import RECORD
from perfdocs.results.measured import (
    LOG_FILE,
    NO_READER,
    SERIES_FILE,
    STEPS_FILE,
    LogIdentity,
    Measured,
    stated_by,
)
from perfdocs.results.result import result_name
from perfdocs.results.scrubbing import scrubbed_settings, scrubbed_tags, scrubbed_texts
from perfdocs.results.settings_file import kept_settings
from perfdocs.results.steps_file import write_series, write_steps
from perfdocs.util.files import digest, file_sha256
from perfdocs.util.findings import Finding, PerfdocsError, error, out_of_memory, warning
from perfdocs.util.limits import Keep
from perfdocs.util.secrets import Scrubber


@dataclass(frozen=True)
class Launched:
    """What the runner knows about a job that it started."""

    job_id: str
    provenance: dict[str, str]
    failure: Finding | None
    # What a failed job's log blames, for one in which no reader finds a step.
    blamed: Finding | None = None


@dataclass(frozen=True)
class ImportOptions:
    method: Method
    catalogue: Catalogue
    plugins: Plugins
    reader: str | None = None
    recipe: StoredRecipe | None = None
    build: str | None = None
    accept: str | None = None
    launched: Launched | None = None
    known_secrets: list[str] = field(default_factory=list)
    name: str | None = None
    url: str | None = None
    credit: str | None = None
    # The project's setting, and this import's own, which comes first.
    keep: Keep = "used"
    own_keep: Keep | None = None
    # Whether the window was given, and so comes before a recipe's.
    has_window: bool = False
    labels: dict[str, str] = field(default_factory=dict)
    label_from: list[str] = field(default_factory=list)
    # The folder that was imported, unless perfdocs launched the job.
    folder: Path | None = None
    # The project's own window and statistic.
    usual: Method = field(default_factory=Method)

    def labels_of(self, log: JobLogs | Reading) -> dict[str, str]:
        """Those that its path gives, by the first pattern that matches."""
        files = (log.name, *(source.name for source in log.sources))
        return next(filter(None, [labels_in(pattern, files) for pattern in self.label_from]), {})

    @property
    def says_nothing(self) -> bool:
        """Whether the import adds nothing to what its log says."""
        stated = (self.recipe, self.build, self.accept, self.launched, self.name, self.url, self.has_window)
        return (
            not any((*stated, self.credit, self.own_keep, self.labels, self.label_from))
            and self.method == self.usual
        )

    def key(self) -> str:
        """Equal options and an equal log make an import a repeat that needs no reading."""
        method, job = self.method, self.launched and self.launched.job_id
        choices = (method.window.spec, method.statistic, method.given, self.reader, self.build, self.accept)
        models, systems = self.catalogue.models.values(), self.catalogue.systems.values()
        catalogue = list(map(vars, models)), list(map(vars, systems))
        # Only where they are given, so that the keys of earlier imports still match.
        later: list[object] = [self.name, self.url] if self.name or self.url else []
        later += ["window"] if self.has_window and method.window.is_default else []
        later += [[self.credit, self.own_keep]] if self.credit or self.own_keep else []
        said = [method.defaults, self.labels, self.label_from]
        later += [said] if any(said) else []
        return digest([choices, self.recipe, job, catalogue, *later])


@dataclass
class Draft:
    run: Measured
    folder: Path
    sources: list[LogFile]
    findings: list[Finding]

    def accept(self, reason: str) -> None:
        self.run = self.run.replaced(
            accepted=reason, admitted=reason, findings=_as_warnings(self.run.findings)
        )
        self.findings = _as_warnings(self.findings)


def _as_warnings(findings: list[Finding]) -> list[Finding]:
    return [replace(finding, severity="warning") for finding in findings]


def draft_job(
    work: tuple[JobLogs, str, ImportOptions], staging: Path, only: int | None = None
) -> list[Draft] | PerfdocsError:
    """An unreadable log is returned as its error, so that it does not stop the others.

    `only` picks one of the job's runs, by its position.
    """
    job, import_key, options = work
    method = options.method
    options = replace(
        options, plugins=options.plugins.knowing(method.defaults, method.recipe_facts, method.given)
    )
    try:
        runs = _runs_of(job, options)
        drafts = []
        for run in runs if only is None else runs[only : only + 1]:
            siblings = [other for other in runs if other.sources == run.sources]
            index = next(position for position, other in enumerate(siblings) if other is run)
            drafts.append(draft := _draft(run, options, staging))
            log = replace(draft.run.log, index=index, runs=len(runs), import_key=import_key)
            draft.run = draft.run.replaced(log=log)
        return drafts
    except PerfdocsError as problem:
        return problem
    except MemoryError:
        return out_of_memory(job.name)


def _runs_of(job: JobLogs, options: ImportOptions) -> list[Reading]:
    if options.launched is None:
        return read_job(job, options.plugins, options.reader)
    try:
        # A requeued job that started over holds several runs; the last is its outcome.
        run = read_job(job, options.plugins, options.reader)[-1]
    except PerfdocsError as problem:
        # A job that failed is history worth keeping, even with nothing to measure.
        # Further lines of the message quote the log, which may be private.
        finding = error(problem.finding.code, problem.finding.message.partition("\n")[0], job.name)
        sources = [source for source in job.sources if source.size is not None]
        run = Reading({"step": column({}, "step")}, findings=[finding], sources=sources)
        run.reader, run.name = NO_READER, job.name
        run.failure = options.launched.blamed
        # That a job wrote no step is no news where its ending says why.
        was_stopped = options.launched.failure and options.launched.failure.code != "failed"
        is_blamed = (run.failure or was_stopped) and finding.code in ("no-steps", "unknown-format")
        if is_blamed or (options.launched.failure and not any(source.size for source in sources)):
            run.findings = []
    ending = options.launched.failure
    if ending and (run.failure is None or ending.code != "failed"):
        run.failure = ending
    return [run]


def _draft(reading: Reading, options: ImportOptions, staging: Path) -> Draft:
    run, steps = measure(reading, options.method, options.catalogue, options.plugins)
    findings = _as_warnings(run.findings) if options.accept else run.findings
    folder = Path(tempfile.mkdtemp(dir=staging)) / "run"
    folder.mkdir()
    keep, rows, series = options.own_keep or options.keep, every_step(reading, steps), reading.own_axes
    # A recipe's checks may read any field, also those that it gets later.
    if keep == "figures" and not options.recipe:
        rows, series = for_figures(rows, series, options.catalogue, options.plugins)
    scrubber = Scrubber(options.known_secrets)
    write_steps(folder / STEPS_FILE, scrubbed_tags(rows, scrubber))
    if series:
        write_series(folder / SERIES_FILE, scrubbed_tags(series, scrubber))
    copy, problems = _copied_log(reading, folder / LOG_FILE, options, keep)
    launched = options.launched
    log = replace(
        copy,
        first_report=report_key(steps, 0),
        last_report=report_key(steps, -1),
        stated=stated_by(reading),
        # How an executor saw it end is no part of the log, so a copy of the log is as full without it.
        ends_in_error=reading.failure is not None and reading.failure.line is not None,
        job=launched.job_id if launched else None,
        url=options.url and _address_of(reading, options.url),
        credit=options.credit,
        keep=options.own_keep,
        started_at=started_at(reading.own_axes),
    )
    name = options.name or reading.run_name
    known = launched.provenance if launched else {}
    known = {key: value for key, value in known.items() if not run.provenance.get(key)}
    if not (labels := options.labels_of(reading)) and options.label_from:
        patterns = " or ".join(options.label_from)
        message = f"Its path does not match --label-from {patterns}, so it lacks those labels."
        reading.about_folder.append(warning("no-labels", message, reading.name))
    flags = {"window": options.has_window, "build": options.build}
    run = run.replaced(
        name=options.recipe["name"] if options.recipe else name or result_name(run.facts),
        is_named=name is not None and not options.recipe,
        recipe=options.recipe,
        accepted=options.accept,
        given=[*options.method.given, *known, *(flag for flag, value in flags.items() if value)],
        findings=[*findings, *problems],
        log=log,
        defaults=options.method.defaults,
        labels=labels | options.labels,
        log_path=path_below(options.folder, reading.name) if options.folder and reading.name != "-" else "",
        digests={path.name: file_sha256(path) for path in sorted(folder.iterdir())},
    )
    record = run.record()
    record["provenance"] |= known
    source = Path(reading.name).resolve().name if reading.name != "-" else "standard input"
    record["provenance"] |= {"source": source, "sha256": raw_sha256(reading.sources)}
    record["build"] = options.build or record["provenance"]["container"]
    # A recipe comes without its secrets.
    scrubbed = _encodable(scrubbed_texts(record | {"recipe": None}, scrubber)) | {"recipe": run.recipe}
    stored = RECORD.validate_python(record | scrubbed | {"figures": run.figures}).replaced(path=str(folder))
    settings, incidental = (
        _encodable(scrubbed_settings(one, scrubber))
        for one in kept_settings(run.settings, run.incidental_settings, keep)
    )
    stored = stored.replaced(settings=settings, incidental_settings=incidental)
    return Draft(stored, folder, reading.sources, [*run.findings, *reading.about_folder])


def _address_of(reading: Reading, url: str) -> str:
    return url.replace("{file}", quote(Path(reading.name).name, errors="replace"))


def _copied_log(
    reading: Reading, target: Path, options: ImportOptions, keep: Keep
) -> tuple[LogIdentity, list[Finding]]:
    reader = None if reading.reader == NO_READER else options.plugins.get(Reader, reading.reader)
    try:
        return copy_log(reading.sources, target, options.known_secrets, reader, keep, options.plugins), []
    except (PerfdocsError, MemoryError, OSError) as problem:
        # An import can be repeated. A job's hours cannot.
        if options.launched is None:
            raise
        cause = problem.finding.message if isinstance(problem, PerfdocsError) else f"{problem!r}."
    target.unlink(missing_ok=True)
    message = (
        f"The run is stored without its log, which stays in the job's folder. Copying it failed: {cause}"
    )
    return LogIdentity(raw_sha256(reading.sources)), [warning("log-not-copied", message, reading.name)]


def _encodable(value: Any) -> Any:
    """A file's name may hold bytes that JSON cannot."""
    if isinstance(value, dict):
        return {key: _encodable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_encodable(item) for item in value]
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
