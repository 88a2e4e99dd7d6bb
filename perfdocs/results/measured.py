"""A measured run: what `parse` prints, what run.json holds, and what a page shows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal

from typing_extensions import TypedDict

from perfdocs.measure.checks import CheckOutcome
from perfdocs.measure.figures import Statistic
from perfdocs.measure.status import Status
from perfdocs.model.facts import FIELDS, nested_facts
from perfdocs.model.metrics import METRICS
from perfdocs.recipes.recipe import StoredRecipe, facts_of, fingerprint
from perfdocs.results.result import Described
from perfdocs.util.files import digest
from perfdocs.util.findings import Finding

FORMAT = 1
RECORD_FILE, STEPS_FILE, LOG_FILE = "run.json", "steps.csv", "log.gz"
STORED_KEYS = """
    format id name stored_at build status accepted reader reports window figures tflops_source flops_per_token
    peak_tflops stages spread checks findings facts recipe provenance log digests supersedes versions
""".split()  # noqa: SIM905


class WindowUsed(TypedDict):
    spec: str
    statistic: Statistic
    first: int | None
    last: int | None
    reports: int


class Provenance(TypedDict):
    source: str
    sha256: str
    container: str | None
    commit: str | None
    command: str | None
    date: str | None
    environment: dict[str, str]


@dataclass(frozen=True)
class LogIdentity:
    """What tells this run's log from another, so that a second import can be recognised."""

    text_sha256: str = ""
    text_bytes: int = 0
    # Which of the log's runs this is, and how many the whole job has.
    index: int = 0
    runs: int = 1
    first_report: str = ""
    # False where the log grows by being rewritten, as JSON does, or is several files.
    appends: bool = False
    trimmed: bool = False
    # Runs that perfdocs started are told apart by their job, even if their logs are equal.
    job: str | None = None
    import_key: str = ""


@dataclass(kw_only=True, eq=False)
class Measured(Described):
    __pydantic_config__: ClassVar[dict[str, bool]] = {"allow_inf_nan": False}
    kind: ClassVar[str] = "measured"

    status: Status
    reader: str
    reports: int
    window: WindowUsed
    tflops_source: Literal["logged", "computed"] | None
    flops_per_token: float | None
    stages: dict[str, float]
    spread: dict[str, float | None]
    checks: list[CheckOutcome]
    findings: list[Finding]
    provenance: Provenance
    versions: dict[str, int | str]
    # These are set when the run is stored.
    format: Literal[1] = 1
    stored_at: str = ""
    build: str | None = None
    accepted: str | None = None
    recipe: StoredRecipe | None = None
    log: LogIdentity = LogIdentity()
    digests: dict[str, str] = field(default_factory=dict)
    supersedes: list[str] = field(default_factory=list)
    # As it was measured, until it is held to today's recipe.
    outcomes: dict[str, bool] = field(default_factory=dict, init=False)
    failed_checks: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self.admitted = self.accepted
        self.outcomes = {check["expression"]: check["passed"] for check in self.checks}
        self.failed_checks = [expression for expression, passed in self.outcomes.items() if not passed]

    def record(self) -> dict[str, Any]:
        """The content of run.json. A project's own metrics are worked out from the steps on loading."""
        figures = {name: value for name, value in self.figures.items() if name in METRICS}
        findings = [{"severity": f.severity, "code": f.code, "message": f.message} for f in self.findings]
        stored = {key: getattr(self, key) for key in STORED_KEYS}
        return stored | {"figures": figures, "findings": findings, "log": vars(self.log)}

    def summary(self) -> dict[str, Any]:
        """What `parse --format json` prints."""
        edges = {key: self.window.get(key) for key in ("first", "last", "reports")}
        return {
            **{key: getattr(self, key) for key in ("source", "reader", "status", "reports")},
            "window": edges if self.window["reports"] else None,
            **self.figures,
            **{
                key: getattr(self, key)
                for key in ("tflops_source", "peak_tflops", "stages", "spread", "checks")
            },
            "config": nested_facts(self.facts),
            "findings": [finding.as_dict() for finding in self.findings],
        }

    @property
    def source(self) -> str:
        return self.provenance["source"]

    @property
    def is_passing(self) -> bool:
        return self.is_live and (bool(self.admitted) or (self.status == "ok" and not self.failed_checks))

    @property
    def failure(self) -> str | None:
        """Why this run is in no table, if it is in none."""
        if self.withdrawn:
            return f"Withdrawn: {self.withdrawn}"
        if self.superseded:
            return "Superseded by a later import of its log."
        causes = (finding.message for finding in self.findings if finding.code == self.status)
        failed = f"It fails the check {'; '.join(self.failed_checks)}."
        return None if self.is_passing else next(causes, failed)

    @cached_property
    def as_run(self) -> StoredRecipe | None:
        """The stored recipe, corrected wherever the run is known to have done something else."""
        if self.recipe is None:
            return None
        planned = {key: value for key, value in facts_of(self.recipe).items() if FIELDS[key].defining}
        corrections = {key: value for key, value in self.facts.items() if planned.get(key, value) != value}
        return self.recipe | {"fields": self.recipe["fields"] | corrections}

    @cached_property
    def fingerprint(self) -> str | None:
        return fingerprint(self.as_run) if self.as_run else None


def run_id(record: dict[str, Any]) -> str:
    """From all that the record says, so that an edited record no longer matches its id."""
    return digest({key: value for key, value in record.items() if key not in ("id", "stored_at")}, 12)
