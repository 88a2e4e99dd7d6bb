"""What the runner asks for. trainer.py writes it, and has already checked it."""

from dataclasses import dataclass
from typing import Any


class RefusalError(Exception):
    """A setting that this machine cannot honour."""


def packages_for(precision: str | None) -> tuple[str, ...]:
    """All that the workload imports beyond the standard library."""
    return ("torch", "transformers", *(["torchao"] if precision == "fp8" else []))


@dataclass(frozen=True)
class Spec:
    facts: dict[str, Any]
    system: dict[str, Any] | None
    model: dict[str, Any]
    rope_scaling: dict[str, Any]
    learning_rate: float
    seed: int
    compile: bool
    activation_checkpointing: bool
    threads: int | None
    prompt_length: int | None

    @property
    def precision(self) -> str:
        return str(self.facts["precision"])

    def size(self, key: str) -> int:
        return int(self.facts[key])
