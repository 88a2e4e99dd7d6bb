"""The models, systems and metrics that perfdocs knows, looked up by exact name or alias."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache, lru_cache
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
    # Precisions that it has, but whose peak is not known.
    unrated: tuple[str, ...] = ()
    # How many nodes share one NVLink domain, where that spans nodes.
    rack_nodes: int = 0


# Every run of a store asks for the same few names.
@lru_cache(maxsize=4096)
def spelling_free(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


@lru_cache(maxsize=4096)
def _system_key(name: str) -> str:
    return spelling_free(_BRANDS.sub("", name.strip().lower()))


@dataclass(eq=False)
class Catalogue:
    models: dict[str, Model]
    systems: dict[str, System]
    added_metrics: dict[str, ProjectMetric] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.metrics: dict[str, Metric] = {**METRICS, **self.added_metrics}
        self._models = {
            spelling_free(alias): model
            for model in self.models.values()
            for alias in (*model.aliases, model.label, model.hf_name, model.name)
            if alias
        }
        systems = self.systems.values()
        self._systems = {_system_key(alias): one for one in systems for alias in (*one.aliases, one.name)}

    def model(self, name: str | None) -> Model | None:
        if not name:
            return None
        whole, last_part = spelling_free(name), spelling_free(name.rpartition("/")[2])
        return self._models.get(whole) or self._models.get(last_part)

    def system(self, name: str | None) -> System | None:
        """Whole names only: B200 is a part of GB200, and another GPU."""
        return self._systems.get(_system_key(name)) if name else None

    def model_name(self, name: str) -> str:
        return model.name if (model := self.model(name)) else name

    def system_name(self, name: str) -> str:
        return system.name if (system := self.system(name)) else name

    def model_label(self, name: str) -> str:
        return (model.label or model.name) if (model := self.model(name)) else name

    def system_label(self, name: str) -> str:
        return system.label if (system := self.system(name)) else name

    def peak_tflops(self, system_name: str | None, precision: str | None) -> float | None:
        system = self.system(system_name)
        return system.peak_tflops.get(precision or "") if system else None


def _entries(file: str) -> dict[str, dict[str, Any]]:
    entries = tomllib.loads((Path(__file__).parent / "data" / file).read_text(encoding="utf-8"))
    return {
        name: {key: tuple(value) if isinstance(value, list) else value for key, value in entry.items()}
        for name, entry in entries.items()
    }


@cache
def builtin_catalogue() -> Catalogue:
    models = {name: Model(name, **entry) for name, entry in _entries("models.toml").items()}
    systems = {name: System(name, **entry) for name, entry in _entries("systems.toml").items()}
    return Catalogue(models, systems)
