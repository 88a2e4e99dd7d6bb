"""From a job's logs to runs that are ready to store. This part runs on every core."""

import tempfile
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from perfdocs.logs.failures import Failure
from perfdocs.logs.folders import JobLogs
from perfdocs.logs.launches import Reading
from perfdocs.logs.opening import LogFile
from perfdocs.logs.reading import read_job
from perfdocs.measure.figures import METHOD_VERSION
from perfdocs.measure.measurement import Measurement, Method, measure
from perfdocs.model.catalogue import Catalogue
from perfdocs.model.facts import FACT_KEYS, PROVENANCE_KEYS, Facts
from perfdocs.model.flops import FORMULA_VERSION
from perfdocs.model.steps import column, length
from perfdocs.recipes.recipe import StoredRecipe
from perfdocs.results import measured as record
from perfdocs.results.log_copy import copy_log, raw_sha256
from perfdocs.results.naming import result_name
from perfdocs.results.steps_file import write_steps
from perfdocs.util.files import digest, file_sha256
from perfdocs.util.findings import Finding, PerfdocsError, error
from perfdocs.util.secrets import REDACTED, redact_data
from perfdocs.version import __version__


@dataclass(frozen=True)
class Launched:
    """What the runner knows about a job that it started."""

    job_id: str
    provenance: Facts
    failure: Failure | None


@dataclass(frozen=True)
class ImportOptions:
    method: Method
    catalogue: Catalogue
    reader: str | None = None
    recipe: StoredRecipe | None = None
    build: str | None = None
    accept: str | None = None
    launched: Launched | None = None
    known_secrets: list[str] = field(default_factory=list)

    def key(self) -> str:
        """Equal options and an equal log make an import a repeat that needs no reading."""
        method, job = self.method, self.launched and self.launched.job_id
        choices = (method.window.spec, method.statistic, method.given, self.reader, self.build, self.accept)
        catalogue = (
            list(map(vars, self.catalogue.models.values())),
            list(map(vars, self.catalogue.systems.values())),
        )
        return digest([choices, self.recipe, job, catalogue])


@dataclass
class Draft:
    content: dict[str, Any]
    folder: Path
    sources: list[LogFile]
    findings: list[Finding]


def draft_job(
    work: tuple[JobLogs, str], options: ImportOptions, staging: Path
) -> list[Draft] | PerfdocsError:
    """An unreadable log is returned as its error, so that it does not stop the others."""
    job, import_key = work
    try:
        runs = _runs_of(job, options)
        drafts = []
        for run in runs:
            siblings = [other for other in runs if other.sources == run.sources]
            index = next(position for position, other in enumerate(siblings) if other is run)
            identity = {"index": index, "runs": len(runs), "import_key": import_key}
            drafts.append(_draft(_measured(run, options), options, identity, staging))
        return drafts
    except PerfdocsError as problem:
        return problem


def _runs_of(job: JobLogs, options: ImportOptions) -> list[Reading]:
    if options.launched is None:
        return read_job(job, options.reader)
    try:
        # A requeued job that started over holds several runs; the last is its outcome.
        run = read_job(job, options.reader)[-1]
    except PerfdocsError as problem:
        # A job that failed is history worth keeping, even with nothing to measure.
        finding = error(problem.finding.code, problem.finding.message, job.name)
        sources = [source for source in job.sources if source.size is not None]
        run = Reading(
            {"step": column({}, "step")}, reader="none", name=job.name, findings=[finding], sources=sources
        )
    ending = options.launched.failure
    if ending and (run.failure is None or ending.cause != "failed"):
        run.failure = ending
    return [run]


def _measured(run: Reading, options: ImportOptions) -> Measurement:
    measurement = measure(run, options.method, options.catalogue)
    if options.accept:
        measurement.findings = [replace(finding, severity="warning") for finding in measurement.findings]
    return measurement


def _draft(
    measurement: Measurement, options: ImportOptions, identity: dict[str, Any], staging: Path
) -> Draft:
    run, method, reports = measurement.run, measurement.method, measurement.reports
    folder = Path(tempfile.mkdtemp(dir=staging)) / "run"
    folder.mkdir()
    write_steps(folder / record.STEPS_FILE, reports | {"in_window": measurement.in_window.astype(float)})
    copy = copy_log(run.sources, folder / record.LOG_FILE, options.known_secrets)
    known = (options.launched.provenance if options.launched else {}) | measurement.facts
    facts = {key: known[key] for key in FACT_KEYS if key in known}
    first_report = [column(reports, name)[:1].tolist() for name in ("step", "step_time_s", "loss")]
    details = {
        "name": options.recipe["name"] if options.recipe else result_name(facts),
        "build": options.build or known.get("container"),
        "accepted": options.accept,
        "checks": [asdict(check) for check in measurement.checks],
        "findings": [
            {"severity": f.severity, "code": f.code, "message": f.message} for f in measurement.findings
        ],
        "facts": facts,
        "provenance": {
            "source": Path(run.name).resolve().name if run.name != "-" else "standard input",
            "sha256": raw_sha256(run.sources),
            "environment": run.environment,
            **{key: known.get(key) for key in PROVENANCE_KEYS},
        },
    }
    content = _scrubbed(redact_data(details), options.known_secrets) | {
        "format": record.FORMAT,
        "status": measurement.status,
        "reader": run.reader,
        "reports": length(reports),
        "window": {"spec": method.window.spec, "statistic": method.statistic}
        | {"first": None, "last": None, "reports": 0}
        | (measurement.window_summary() or {}),
        "figures": measurement.figures.values,
        "tflops_source": measurement.figures.tflops_source,
        **asdict(measurement.constants),
        "stages": measurement.figures.stages,
        "spread": measurement.figures.spread,
        "recipe": options.recipe,
        "log": asdict(copy)
        | identity
        | {"first_report": digest(first_report), "job": options.launched and options.launched.job_id},
        "digests": {name: file_sha256(folder / name) for name in (record.STEPS_FILE, record.LOG_FILE)},
        "versions": {"perfdocs": __version__, "method": METHOD_VERSION, "flops": FORMULA_VERSION},
    }
    return Draft(content, folder, run.sources, measurement.findings)


def _scrubbed(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _scrubbed(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item, secrets) for item in value]
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, REDACTED)
        # A file's name may hold bytes that JSON cannot.
        return value.encode(errors="replace").decode()
    return value
