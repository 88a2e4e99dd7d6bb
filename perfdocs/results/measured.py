"""A measured run: what `parse` prints, what run.json holds, and what a page shows."""

import json
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal

from typing_extensions import TypedDict

from perfdocs.logs.console import memory_kind
from perfdocs.logs.launches import Reading
from perfdocs.measure.checks import CheckOutcome
from perfdocs.measure.cross_check import PADDED
from perfdocs.measure.doubts import IMPOSSIBLE
from perfdocs.measure.figures import Statistic
from perfdocs.measure.stages import StageRanks, outer_stage
from perfdocs.measure.status import Status
from perfdocs.model.architecture import contradicted_sizes
from perfdocs.model.catalogue import spelling_free
from perfdocs.model.facts import DEFINING_KEYS, FACT_KEYS, PROVENANCE_KEYS, TASK_VARIANTS, Facts, nested_facts
from perfdocs.model.metrics import METRICS
from perfdocs.model.releases import is_version
from perfdocs.project.harmless import Harmless
from perfdocs.recipes.recipe import Change, Recipe, StoredRecipe, as_launched, facts_of, fingerprint
from perfdocs.recipes.sameness import run_the_same
from perfdocs.results.result import BaseResult
from perfdocs.util.files import digest
from perfdocs.util.findings import Finding
from perfdocs.util.limits import Keep

FORMAT = 3
RECORD_FILE, STEPS_FILE, LOG_FILE = "run.json", "steps.csv", "log.gz"
SERIES_FILE = "series.json.gz"
# The reader of a job in whose log none found a step.
NO_READER = "none"
STORED_KEYS = """
    format id name stored_at build status accepted reader reports window figures tflops_source flops_per_token
    peak_tflops stages spread checks findings facts recipe provenance log digests supersedes versions
    stored_for is_named origins given defaults labels log_path settings_id incidental_settings stage_ranks
""".split()  # noqa: SIM905
# A record leaves these out where they are empty.
_OPTIONAL_KEYS = (
    "origins",
    "defaults",
    "labels",
    "log_path",
    "settings_id",
    "incidental_settings",
    "stage_ranks",
)


_NOTHING_HARMLESS = Harmless()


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
    last_report: str | None = None
    # The facts that the log itself states.
    stated: Facts | None = None
    ends_in_error: bool = False
    # Where the log is published.
    url: str | None = None
    # In Unix seconds, for a run that is timed to a target.
    started_at: float | None = None
    # As given on import, with --credit and --keep.
    credit: str | None = None
    keep: Keep | None = None


@dataclass(kw_only=True, eq=False, frozen=True)
class Measured(BaseResult):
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
    stage_ranks: StageRanks = field(default_factory=dict)
    # Where each fact came from.
    origins: dict[str, str] = field(default_factory=dict)
    # These are set when the run is stored.
    format: Literal[1, 2, 3] = 3
    stored_at: str = ""
    build: str | None = None
    accepted: str | None = None
    recipe: StoredRecipe | None = None
    log: LogIdentity = LogIdentity()
    digests: dict[str, str] = field(default_factory=dict)
    # Imports of the same log from before it held a report.
    supersedes: list[str] = field(default_factory=list)
    # The release, so that a folder copied into another one is noticed.
    stored_for: str | None = None
    # Whether a person gave it its name.
    is_named: bool = False
    # What its import gave of `window`, `build` and the facts. Their values are in the fields above.
    given: list[str] = field(default_factory=list)
    # As given with --default, whether or not they were needed.
    defaults: Facts = field(default_factory=Facts)
    # Names the file of its `settings`.
    settings_id: str | None = None
    # What its record is too old to say; see upgrade.py.
    unrecorded: tuple[str, ...] = field(default=(), init=False)
    # Its last step, if it counts as ok though it ended before its plan.
    ended_at_step: int | None = field(default=None, init=False)
    # If its job was imported several times: each import, oldest first.
    imports: tuple[Any, ...] = field(default=(), init=False, repr=False)
    # As it was measured, until it is held to today's recipe.
    outcomes: dict[str, bool] = field(default_factory=dict, init=False)
    failed_checks: list[str] = field(default_factory=list, init=False)
    # Those of the files in `digests` that its folder no longer holds.
    absent_files: tuple[str, ...] = field(default=(), init=False)
    # The reason, from notes.yml, for accepting a slowdown that it shows.
    slowdown: str | None = field(default=None, init=False)
    # Within its release: its build's place in the order, and the last run under its recipe's last name.
    build_place: int = field(default=0, init=False)
    last_of_lineage: Any = field(default=None, init=False, repr=False)
    # In a released version, its `Standing`.
    standing: Any = field(default=None, init=False)
    # Of its submission's folder. Only `score_min` is stored.
    score: Any = field(default=None, init=False)
    # The project's, as they are today.
    repeats_if_alike: bool = field(default=False, init=False)
    command_changes: Any = field(default=None, init=False, repr=False)
    harmless: Any = field(default=_NOTHING_HARMLESS, init=False, repr=False)

    def __post_init__(self) -> None:
        outcomes = {check["expression"]: check["passed"] for check in self.checks}
        failed = [expression for expression, passed in outcomes.items() if not passed]
        vars(self).update(admitted=self.accepted, outcomes=outcomes, failed_checks=failed)

    def record(self) -> dict[str, Any]:
        """The content of run.json. A project's own metrics are worked out from the steps on loading."""
        figures = {name: value for name, value in self.figures.items() if name in METRICS}
        findings = [{"severity": f.severity, "code": f.code, "message": f.message} for f in self.findings]
        stored = {key: getattr(self, key) for key in STORED_KEYS}
        absent = {key for key in ("credit", "keep") if getattr(self.log, key) is None}
        log = {key: value for key, value in vars(self.log).items() if key not in absent}
        stored |= {"figures": figures, "findings": findings, "log": log}
        # An older run has them from its log.
        stored["incidental_settings"] = self.incidental_settings if self.format > 2 else None
        return {key: value for key, value in stored.items() if value or key not in _OPTIONAL_KEYS}

    def summary(self) -> dict[str, Any]:
        """What `parse --format json` prints."""
        edges = {key: self.window.get(key) for key in ("first", "last", "reports")}
        return {
            **{key: getattr(self, key) for key in ("source", "reader", "status", "reports")},
            "window": edges if self.window["reports"] else None,
            **self.figures,
            **{
                key: getattr(self, key)
                for key in ("tflops_source", "peak_tflops", "stages", "stage_ranks", "spread", "checks")
            },
            "stage_inside": {
                name: outer for name in self.stages if (outer := outer_stage(name, self.stages))
            },
            "score": self.score,
            "tokens_counted": self.tokens_counted,
            "peak_memory_kind": self.memory_kind,
            "origins": self.origins,
            "config": nested_facts(self.facts),
            "settings": dict(sorted({**self.settings, **self.incidental_settings}.items())),
            "findings": [finding.as_dict() for finding in self.findings],
        }

    @property
    def source(self) -> str:
        return self.provenance["source"]

    @property
    def credit(self) -> str | None:
        return self.log.credit

    @property
    def memory_kind(self) -> str | None:
        """Whether its peak memory is what tensors had allocated, or what PyTorch had reserved."""
        return (
            memory_kind(self.facts.get("trainer"), self.reader)
            if self.figures.get("peak_memory_gib")
            else None
        )

    @property
    def tokens_counted(self) -> str | None:
        """Whether its token rate counts real tokens, or padded ones."""
        is_padded = any(finding.code in PADDED for finding in self.findings)
        return ("padded" if is_padded else "real") if self.figures.get("tokens_per_s_per_gpu") else None

    @property
    def day(self) -> str:
        """On which it ran or, where its log does not say, was first stored."""
        return (self.provenance["date"] or self.first_stored_at)[:10]

    @property
    def point(self) -> str:
        """Its place in a history."""
        return self.build or self.day

    @property
    def build_key(self) -> str:
        """Equal for runs of the same code. Only in a series such as nightly does each day test other code."""
        return self.build or ("" if is_version(self.release) else self.day)

    @property
    def stored_files(self) -> list[str]:
        names = (LOG_FILE, STEPS_FILE, SERIES_FILE)
        return [name for name in names if name in self.digests and name not in self.absent_files]

    @property
    def is_pruned(self) -> bool:
        return bool(self.absent_files)

    @property
    def has_steps(self) -> bool:
        return STEPS_FILE not in self.absent_files

    @property
    def settable_facts(self) -> dict[str, Any]:
        """What is known of all that --set can give."""
        known = {key: self.facts.get(key) for key in FACT_KEYS}
        known |= {key: self.provenance.get(key) for key in PROVENANCE_KEYS}
        return {key: value for key, value in known.items() if value is not None}

    @property
    def import_ids(self) -> list[str]:
        return [one.id for one in self.imports or [self]]

    @property
    def first_stored_at(self) -> str:
        """Importing a job again does not make it a later run."""
        return str(self.imports[0].stored_at) if self.imports else self.stored_at

    @cached_property
    def definition(self) -> dict[str, Any]:
        """A precision for the experts alone is not that precision for the whole model."""
        is_partial = any(finding.code == "partly-quantised" for finding in self.findings)
        return super().definition | ({"partly_quantised": is_partial} if "precision" in self.facts else {})

    @property
    def is_identified(self) -> bool:
        """Whether enough is known of it to say that another run is like it."""
        is_known = self.facts.keys() & {"model", "architecture"} and self.facts.keys() >= {
            "system",
            "precision",
        }
        return bool(self.recipe or self.is_named or is_known)

    @property
    def may_repeat(self) -> bool:
        """Whether someone said that runs like it are its repeats."""
        return bool(self.recipe or self.is_named or (self.repeats_if_alike and self.is_identified))

    @property
    def is_impossible(self) -> bool:
        return super().is_impossible or any(finding.code in IMPOSSIBLE for finding in self.findings)

    @property
    def is_sound(self) -> bool:
        """Whether it may reach a table, its checks aside."""
        return self.is_live and (bool(self.admitted) or self.status == "ok") and not self.is_impossible

    @cached_property
    def is_passing(self) -> bool:
        return self.is_sound and (bool(self.admitted) or not self.failed_checks)

    @property
    def is_unchecked(self) -> bool:
        """Whether it fails only checks that came after its steps were pruned."""
        failed = (check["expression"] for check in self.checks if not check["passed"])
        return bool(self.failed_checks) and not self.has_steps and set(failed).isdisjoint(self.failed_checks)

    @property
    def failure(self) -> str | None:
        """Why this run is in no table, if it is in none."""
        if self.withdrawn:
            return f"Withdrawn: {self.withdrawn}"
        if self.superseded:
            return "Superseded by another import of its log."
        causes = (finding.message for finding in self.findings if finding.code in (self.status, *IMPOSSIBLE))
        checks = "; ".join(self.failed_checks)
        failed = f"It fails the check {checks}."
        if self.is_unchecked:
            failed = (
                f"Its steps were pruned, so it cannot be held to the check {checks}. Import its log again."
            )
        return None if self.is_passing else next(causes, failed)

    @cached_property
    def as_run(self) -> StoredRecipe | None:
        """The stored recipe, corrected wherever the run is known to have done something else."""
        if self.recipe is None:
            return None
        launched = as_launched(self.recipe)
        fields, architecture = launched["fields"], launched.get("architecture", {})
        planned = dict(facts_of(launched))
        corrections = {
            key: value
            for key, value in self.facts.items()
            if planned.get(key, value) != value
            and key in DEFINING_KEYS
            and not self._agrees(key, value, planned[key], fields)
        }
        reached = self.ended_at_step or self.facts.get("steps", math.inf)
        if self.status == "ok" and reached < fields.get("steps", 0):
            corrections["steps"] = reached
        sizes = contradicted_sizes(self.facts.get("architecture", {}), architecture)
        return launched | {"fields": fields | corrections, "architecture": architecture | sizes}

    def chosen_otherwise(self, recipe: Recipe) -> dict[str, Change]:
        """What its own recipe left to the trainer, and this one states with another value."""
        keys = (key for key in (self.recipe or {}).get("left_open", ()) if key in self.facts)
        pairs = {key: (self.facts.get(key), recipe.fields[key]) for key in keys if key in recipe.fields}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}

    def is_run_of(self, recipe: Recipe) -> bool:
        is_same = run_the_same(self.fingerprint, recipe.fingerprint) and not self.chosen_otherwise(recipe)
        return is_same and not self.launched_otherwise(recipe)

    def launched_otherwise(self, recipe: Recipe) -> dict[str, Change]:
        """The flags that count, and that its trainer now gives differently."""
        return self.command_changes(self, recipe) if self.command_changes else {}

    def _agrees(self, key: str, value: Any, planned: Any, fields: dict[str, Any]) -> bool:
        """Though the two are not equal."""
        if key == "model":
            # A config.json has no name to disagree with.
            names = {spelling_free(name.rstrip("/").rpartition("/")[2]) for name in (value, planned)}
            return len(names) == 1 or str(fields["model"]).endswith(".json")
        return "guesses" in self.unrecorded and planned in TASK_VARIANTS.get(value, ())

    @cached_property
    def fingerprint(self) -> str | None:
        return fingerprint(self.as_run, self.harmless) if self.as_run else None


def stated_by(reading: Reading) -> Facts:
    """The facts that any copy of this log gives alike, wherever it is cut."""
    stated = reading.facts.copy()
    stated.pop("steps", None)
    if reading.is_task_guessed:
        stated.pop("task", None)
    if "global_batch_size" in reading.rows:
        stated.pop("global_batch_size", None)
    return stated


def run_id(record: str | bytes) -> str:
    """From all that this JSON says, so that an edited record no longer matches its id."""
    # A tool that rewrites 2.0 as 2 changes nothing.
    return digest(json.loads(record, parse_int=float) | {"id": ""}, 12)
