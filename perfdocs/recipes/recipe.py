"""A resolved recipe, and what makes two of them the same run."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from perfdocs.measure.method import Method, Window
from perfdocs.model.architecture import Model
from perfdocs.model.facts import DEFAULTS, FACT_KEYS, RL_TASKS, Facts, clean_facts
from perfdocs.project.harmless import Harmless
from perfdocs.recipes.sameness import may_be_same, spelled_plainly
from perfdocs.util.secrets import redact_data, remember_secrets

Change = tuple[Any, Any]
# A recipe as results and job records keep it: `name`, `fields`, `architecture`, `config`, `left_open`,
# `overrides`.
StoredRecipe = dict[str, Any]

# These steer how a result is judged or shown, not what runs.
JUDGING_FIELDS = ("checks", "notes", "window", "tolerance", "time_limit")
# Among a config's values: the hub's name for the model, or $VARIABLE where the user gives a checkpoint.
WEIGHTS = "model.from"
# Keys that end so decide whether a change in another key counts.
_DECIDING = ("model", "parallel.tp", "parallel.etp", ".enabled")


@dataclass(frozen=True)
class Origin:
    """Where a value was written: in a recipe, or in the config file that a recipe names."""

    recipe: str
    file: str
    line: int | None

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    def __str__(self) -> str:
        return f"{self.recipe} ({self.place})"


@dataclass(frozen=True)
class ConfigFile:
    """What a trainer's own file says."""

    fields: dict[str, Any] = field(default_factory=dict)
    # Every value that affects the run, under dotted keys.
    values: dict[str, Any] = field(default_factory=dict)
    gpus_per_node: int | None = None
    # Under the keys of `changes`: where a value was written, and the keys that it only repeats.
    places: dict[str, tuple[str, int | None]] = field(default_factory=dict)
    repeats: dict[str, list[str]] = field(default_factory=dict)
    # The files that it was resolved from.
    files: list[str] = field(default_factory=list)
    # What the team's own launcher needs to start it. Empty for a file that a YAML recipe names.
    launch: dict[str, Any] = field(default_factory=dict)


@dataclass
class Recipe:
    name: str
    origin: Origin
    fields: dict[str, Any]
    origins: dict[str, Origin]
    parents: list[str] = field(default_factory=list)
    model: Model | None = None
    architecture: dict[str, Any] = field(default_factory=dict)
    config: ConfigFile = field(default_factory=ConfigFile)
    hf_config: dict[str, Any] | None = None
    harmless: Harmless = field(default_factory=Harmless)
    # The fields that it leaves to its trainer. Only a run can tell their values.
    left_open: list[str] = field(default_factory=list)
    # Before the catalogue named it: a hub's name or a path says which weights to load.
    model_as_written: str | None = None
    # For one imported job: what its launcher set on top, under the keys of `changes`.
    overrides: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        remember_secrets(self.section("env"))

    def get(self, key: str) -> Any:
        return self.fields.get(key, DEFAULTS.get(key))

    def section(self, name: str) -> dict[str, Any]:
        prefix, fields = f"{name}.", self.fields
        return {key.removeprefix(prefix): fields[key] for key in fields if key.startswith(prefix)}

    def origin_of(self, *keys: str) -> Origin:
        """Where to mend a fault in these fields: one that this recipe sets itself, if there is one."""
        found = [self.origins[key] for key in keys if key in self.origins]
        return min(found, key=lambda origin: origin.recipe != self.name, default=self.origin)

    @property
    def parts(self) -> dict[str, dict[str, Any]]:
        return {"fields": self.fields, "architecture": self.architecture, "config": self.config.values}

    @cached_property
    def stored(self) -> StoredRecipe:
        rare = {"left_open": self.left_open, "overrides": self.overrides and redact_data(self.overrides)}
        return {"name": self.name, **redact_data(self.parts), **{key: rare[key] for key in rare if rare[key]}}

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.stored, self.harmless)


def as_launched(stored: StoredRecipe) -> StoredRecipe:
    if not (overrides := stored.get("overrides")):
        return stored
    config = {key.removeprefix("config."): overrides[key] for key in overrides if key.startswith("config.")}
    fields = {key: value for key, value in overrides.items() if not key.startswith("config.")}
    return stored | {"fields": stored["fields"] | fields, "config": stored.get("config", {}) | config}


def facts_of(stored: StoredRecipe) -> Facts:
    fields = stored["fields"]
    facts = {key: fields[key] for key in FACT_KEYS if key in fields}
    if str(facts.get("model")).endswith(".json"):
        path = PurePosixPath(facts["model"])
        facts["model"] = path.parent.name if path.name == "config.json" and path.parent.name else path.stem
    if facts.get("trainer") not in (None, "command"):
        is_rl = fields.get("task") in RL_TASKS
        usual = {key: value for key, value in DEFAULTS.items() if key not in stored.get("left_open", ())}
        facts = {key: value for key, value in usual.items() if is_rl or "generation" not in key} | facts
    return clean_facts(facts)


def method_of(stored: StoredRecipe, model: Model | None, usual: Method) -> Method:
    """How a run of this recipe is measured, whether it was launched or imported."""
    stored = as_launched(stored)
    fields = stored["fields"]
    window, checks = Window.parse(fields.get("window") or usual.window.spec), tuple(fields.get("checks", ()))
    weights = stored.get("config", {}).get(WEIGHTS)
    known: dict[str, Any] = {"recipe_facts": facts_of(stored), "recipe_model": model, "checks": checks}
    return Method(
        window, usual.statistic, **known, recipe_weights=weights if isinstance(weights, str) else None
    )


def rope_scaling(recipe: Recipe) -> dict[str, Any]:
    """In the words of Transformers, whichever way the recipe spells it."""
    names = {"type": "rope_type", "original_length": "original_max_position_embeddings"}
    scaling = {names.get(key, key): value for key, value in recipe.section("rope_scaling").items()}
    if isinstance(factor := scaling.get("factor"), str) and factor.replace(".", "", 1).isdecimal():
        scaling["factor"] = float(factor)
    return scaling


def _values(stored: StoredRecipe) -> dict[str, Any]:
    values = dict(stored["fields"])
    for part in ("architecture", "config"):
        values |= {f"{part}.{key}": value for key, value in stored.get(part, {}).items()}
    return values


def _effective(values: dict[str, Any]) -> dict[str, Any]:
    """Without the values that equal their default."""
    defaults = DEFAULTS | {"parallel.vp": 1, "parallel.etp": 1, "window": "later-half"}
    values = {key: spelled_plainly(key, value) for key, value in values.items()}
    values = {"parallel.etp": values.get("parallel.tp", 1)} | values
    return {key: value for key, value in values.items() if key not in defaults or value != defaults[key]}


def affects_run(key: str, *values: Any) -> bool:
    is_config_path = key == "model" and all(str(value).endswith(".json") for value in values)
    # The config file counts by its content.
    return key not in JUDGING_FIELDS and key != "config" and not is_config_path


def fingerprint(stored: StoredRecipe, harmless: Harmless) -> str:
    """What a recipe runs, as JSON. Compare two with `run_the_same`. Never stored, so it may be refined."""
    values = _effective(harmless.without(_values(stored)))
    return json.dumps(
        {key: value for key, value in values.items() if affects_run(key, value)}, sort_keys=True
    )


def changes(old: StoredRecipe, new: StoredRecipe) -> dict[str, Change]:
    return _differences(_values(old), _values(new))


def run_changes(old: StoredRecipe, new: StoredRecipe, harmless: Harmless) -> dict[str, Change]:
    """Those that make it another run."""
    counting = _differences(harmless.without(_values(old)), harmless.without(_values(new)))
    return {
        key: pair for key, pair in changes(old, new).items() if key in counting and affects_run(key, *pair)
    }


def harmless_reasons(stored: StoredRecipe, harmless: Harmless) -> dict[str, str]:
    return harmless.reasons(_values(stored))


def where_they_differ(old: Recipe, new: Recipe) -> tuple[StoredRecipe, StoredRecipe]:
    """Both as stored, cut down to what `changes` needs. Scrubbing hundreds of whole recipes takes seconds."""
    was: StoredRecipe = {}
    now: StoredRecipe = {}
    for (part, before), after in zip(old.parts.items(), new.parts.values(), strict=True):
        # As text, since true equals 1.
        keys = [key for key in before | after if repr(before.get(key)) != repr(after.get(key))]
        if keys:
            keys += [key for key in after if key.endswith(_DECIDING)]
        was[part], now[part] = ({key: side[key] for key in keys if key in side} for side in (before, after))
    return (redact_data(was), redact_data(now)) if any([*was.values(), *now.values()]) else (was, now)


def listed_once(found: dict[str, Change], *configs: ConfigFile) -> dict[str, Change]:
    """Without the changes that only follow from another of them."""
    return {
        key: pair
        for key, pair in found.items()
        if not any(source in found for config in configs for source in config.repeats.get(key, ()))
    }


def _differences(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Change]:
    effective_before, effective_after = _effective(before), _effective(after)
    models = before.get("model"), after.get("model")
    other_model = affects_run("model", *models) and models[0] != models[1]
    return {
        key: (before.get(key, DEFAULTS.get(key)), after.get(key, DEFAULTS.get(key)))
        for key in {**before, **after}
        if not may_be_same(before.get(key), after.get(key))
        and not may_be_same(effective_before.get(key), effective_after.get(key))
        and not (other_model and key.startswith("architecture."))
    }


def shown(value: Any) -> str:
    if value is None:
        return "unset"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
