"""run.json: the stored form of one measured run."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from perfdocs.util.files import digest

FORMAT = 1
RECORD_FILE, STEPS_FILE, LOG_FILE = "run.json", "steps.csv", "log.gz"


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class StoredWindow(_Part):
    spec: str
    statistic: Literal["mean", "median"]
    first: int | None
    last: int | None
    reports: int


class StoredCheck(_Part):
    expression: str
    passed: bool
    detail: str


class StoredFinding(_Part):
    severity: Literal["error", "warning"]
    code: str
    message: str


class Provenance(_Part):
    source: str
    sha256: str
    container: str | None = None
    commit: str | None = None
    command: str | None = None
    date: str | None = None
    environment: dict[str, str] = Field(default_factory=dict)


class LogIdentity(_Part):
    """What tells this run's log from another, so that a second import can be recognised."""

    text_sha256: str
    text_bytes: int
    # Which of the log's runs this is, and how many the whole job has.
    index: int
    runs: int
    first_report: str
    # False where the log grows by being rewritten, as JSON does, or is several files.
    appends: bool
    trimmed: bool
    # Runs that perfdocs started are told apart by their job, even if their logs are equal.
    job: str | None = None
    import_key: str


class RunRecord(_Part):
    format: Literal[1]
    id: str
    name: str
    stored_at: str
    build: str | None
    status: Literal["ok", "diverged", "incomplete"]
    accepted: str | None
    reader: str
    reports: int
    window: StoredWindow
    figures: dict[str, float | None]
    tflops_source: Literal["logged", "computed"] | None
    flops_per_token: float | None
    peak_tflops: float | None
    stages: dict[str, float]
    spread: dict[str, float | None]
    checks: list[StoredCheck]
    findings: list[StoredFinding]
    facts: dict[str, int | str]
    recipe: dict[str, Any] | None
    provenance: Provenance
    log: LogIdentity
    digests: dict[str, str]
    supersedes: list[str]
    versions: dict[str, int | str]


def run_id(record: dict[str, Any]) -> str:
    """From all that the record says, so that an edited record no longer matches its id."""
    return digest({key: value for key, value in record.items() if key not in ("id", "stored_at")}, 12)
