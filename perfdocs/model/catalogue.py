"""The models, systems and metrics that perfdocs knows, looked up by exact name or alias."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from perfdocs.model.architecture import Model
from perfdocs.model.metrics import METRICS, Metric, ProjectMetric

_BRANDS = re.compile(r"^(?:(?:nvidia|amd|instinct|dgx|hgx)[-_ ]*)+")


@dataclass(frozen=True)
class System:
    name: str
    label: str
    aliases: tuple[str, ...] = ()
    peak_tflops: dict[str, float] = field(default_factory=dict)
    gpus_per_node: int = 8
    source: str = ""


def spelling_free(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def _system_key(name: str) -> str:
    return spelling_free(_BRANDS.sub("", name.strip().lower()))


class Catalogue:
    def __init__(
        self,
        models: dict[str, Model],
        systems: dict[str, System],
        metrics: dict[str, ProjectMetric] | None = None,
    ) -> None:
        self.models, self.systems, self.added_metrics = models, systems, metrics or {}
        self.metrics: dict[str, Metric] = {**METRICS, **self.added_metrics}
        self._models = {
            spelling_free(alias): model
            for model in models.values()
            for alias in (*model.aliases, model.label, model.hf_name, model.name)
            if alias
        }
        self._systems = {
            _system_key(alias): system
            for system in systems.values()
            for alias in (*system.aliases, system.name)
        }

    def model(self, name: str | None) -> Model | None:
        if not name:
            return None
        return self._models.get(spelling_free(name)) or self._models.get(
            spelling_free(name.rpartition("/")[2])
        )

    def system(self, name: str | None) -> System | None:
        """Whole names only: B200 is a part of GB200, and another GPU."""
        return self._systems.get(_system_key(name)) if name else None

    def model_name(self, name: str) -> str:
        model = self.model(name)
        return model.name if model else name

    def system_name(self, name: str) -> str:
        system = self.system(name)
        return system.name if system else name

    def model_label(self, name: str) -> str:
        model = self.model(name)
        return (model.label or model.name) if model else name

    def system_label(self, name: str) -> str:
        system = self.system(name)
        return system.label if system else name

    def peak_tflops(self, system_name: str | None, precision: str | None) -> float | None:
        system = self.system(system_name)
        return system.peak_tflops.get(precision or "") if system else None


def _entries(file: str) -> dict[str, dict[str, Any]]:
    entries = tomllib.loads((Path(__file__).parent / "data" / file).read_text(encoding="utf-8"))
    return {name: entry | {"aliases": tuple(entry.get("aliases", ()))} for name, entry in entries.items()}


@cache
def builtin_catalogue() -> Catalogue:
    return Catalogue(
        {name: Model(name, **entry) for name, entry in _entries("models.toml").items()},
        {name: System(name, **entry) for name, entry in _entries("systems.toml").items()},
    )
