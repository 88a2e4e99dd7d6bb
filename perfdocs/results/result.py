"""A result as it is loaded: measured from a log, or cited from someone's table."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from perfdocs.model.catalogue import Catalogue
from perfdocs.model.facts import Facts, is_rl
from perfdocs.recipes.recipe import StoredRecipe, facts_of, fingerprint
from perfdocs.results.measured import RunRecord

# Where the log and the recipe differ in one of these, the run was not a run of that recipe.
_DEFINING = ("system", "gpus", "precision", "seq_length", "global_batch_size", "micro_batch_size")


@dataclass
class Citation:
    source: str
    line: int | None
    # Cells as the source printed them, by field: figures keep their digits, lists their length.
    printed: dict[str, str] = field(default_factory=dict)
    # The values in brackets after a cell's first, which belong to a second configuration.
    bracketed: dict[str, str] = field(default_factory=dict)
    footnote: str = ""


@dataclass
class Result:
    id: str
    release: str
    name: str
    facts: Facts
    figures: dict[str, float | None]
    # From the project's root: a run's folder, or the file of a cited row.
    path: str
    record: RunRecord | None = None
    citation: Citation | None = None
    superseded: bool = False
    withdrawn: str | None = None
    accepted: str | None = None
    note: str | None = None
    failed_checks: list[str] = field(default_factory=list)
    # Of the file that it was loaded from, so that a cache notices even a hand edit.
    checksum: int = 0

    @property
    def kind(self) -> Literal["measured", "cited"]:
        return "measured" if self.record else "cited"

    @property
    def family(self) -> Literal["training", "rl"]:
        return "rl" if is_rl(self.facts) else "training"

    @property
    def status(self) -> str:
        return self.record.status if self.record else "ok"

    @property
    def build(self) -> str | None:
        return self.record.build if self.record else None

    @property
    def stored_at(self) -> str:
        return self.record.stored_at if self.record else ""

    @property
    def source(self) -> str:
        """The address of a cited table, or the name of a log."""
        return self.citation.source if self.citation else self.record.provenance.source if self.record else ""

    @property
    def recipe(self) -> StoredRecipe | None:
        return self.record.recipe if self.record else None

    @property
    def is_live(self) -> bool:
        return not self.superseded and not self.withdrawn

    @property
    def is_passing(self) -> bool:
        return self.is_live and (bool(self.accepted) or (self.status == "ok" and not self.failed_checks))

    @property
    def failure(self) -> str | None:
        """Why this result is in no table, if it is in none."""
        if self.withdrawn or self.superseded:
            return (
                f"Withdrawn: {self.withdrawn}"
                if self.withdrawn
                else "Superseded by a later import of its log."
            )
        if self.is_passing or self.record is None:
            return None
        causes = (finding.message for finding in self.record.findings if finding.code == self.status)
        return next(causes, None) or f"It fails the check {'; '.join(self.failed_checks)}."

    def mfu(self, catalogue: Catalogue) -> float | None:
        """As stored, or for a cited row that prints none, its TFLOP/s over the catalogue's peak."""
        tflops, peak = self.figures.get("tflops_per_gpu"), self.peak_tflops(catalogue)
        return self.figures.get("mfu") or (tflops / peak if self.citation and tflops and peak else None)

    def peak_tflops(self, catalogue: Catalogue) -> float | None:
        if self.record:
            return self.record.peak_tflops
        return catalogue.peak_tflops(self.facts.get("system"), self.facts.get("precision"))

    @cached_property
    def as_run(self) -> StoredRecipe | None:
        """The stored recipe, corrected wherever the run is known to have done something else."""
        if self.recipe is None:
            return None
        corrections: dict[str, Any] = {
            key: self.facts[key]
            for key, planned in facts_of(self.recipe).items()
            if (key in _DEFINING or key.startswith("parallel.")) and self.facts.get(key, planned) != planned
        }
        return self.recipe | {"fields": self.recipe["fields"] | corrections}

    @cached_property
    def fingerprint(self) -> str | None:
        return fingerprint(self.as_run) if self.as_run else None
