"""What a measured run and a cited row have in common."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from inspect import getmembers
from operator import attrgetter
from typing import Any, Literal, Self, TypeVar

from perfdocs.model.catalogue import spelling_free
from perfdocs.model.facts import DEFINING_KEYS, FACT_KEYS, FIELDS, Facts, flatten, generation_batch, is_rl
from perfdocs.model.settings import is_free_key
from perfdocs.model.stated import is_description
from perfdocs.util.files import digest, slug


# Compared by identity, so that results can be keys.
@dataclass(kw_only=True, eq=False, frozen=True)
class BaseResult:
    id: str = ""
    name: str = ""
    facts: Facts
    figures: dict[str, float | None]
    peak_tflops: float | None = None
    # What a person said of it, and its log's path below the folder that was imported.
    labels: dict[str, str] = field(default_factory=dict)
    log_path: str = ""
    # The settings that count, and those that do not make it another benchmark.
    settings: Mapping[str, str] = field(default_factory=dict)
    incidental_settings: Mapping[str, str] = field(default_factory=dict)
    # The rest is in no record, and so that no edit of one can claim it, only `replaced` gives it.
    release: str = field(default="", init=False)
    # From the project's root: a run's folder, or the file of a cited row.
    path: str = field(default="", init=False)
    withdrawn: str | None = field(default=None, init=False)
    # The reason for admitting it, from its import or from notes.yml.
    admitted: str | None = field(default=None, init=False)
    note: str | None = field(default=None, init=False)
    superseded: bool = field(default=False, init=False)
    # Of the file that it was loaded from, so that a cache notices even a hand edit.
    checksum: int = field(default=0, init=False)

    def replaced(self, **changes: Any) -> Self:
        """A copy with other values. It takes any field, and is far faster than `dataclasses.replace`."""
        assert changes.keys() <= self.__dataclass_fields__.keys()
        kind: type = type(self)
        copy, values = object.__new__(type(self)), vars(self) | changes
        for name in _cached_properties(kind):
            values.pop(name, None)
        object.__setattr__(copy, "__dict__", values)
        return copy

    def value(self, key: str) -> Any:
        """Of anything that a page may name: a fact, a label, a setting, or what it is called."""
        return value_getter(key)(self)

    @property
    def model_variant(self) -> str:
        """What a cited table adds in brackets to the model's name."""
        return ""

    @cached_property
    def family(self) -> Literal["training", "rl"]:
        return "rl" if is_rl(self.facts) else "training"

    @property
    def credit(self) -> str | None:
        """Who ran it, for a measured run of someone else's."""
        return None

    @property
    def is_live(self) -> bool:
        return not self.superseded and not self.withdrawn

    @property
    def is_impossible(self) -> bool:
        return (self.figures.get("mfu") or 0) > 1

    @cached_property
    def definition(self) -> dict[str, Any]:
        """What is known of all that defines a run."""
        known = flatten({**self.facts, "generation.batch_size": generation_batch(self.facts)})
        if "model" in known:
            known["model"] = spelling_free(known["model"])
        return {
            key: one for key, one in known.items() if key in DEFINING_KEYS or key.startswith("architecture.")
        }


@cache
def value_getter(key: str) -> Callable[[BaseResult], Any]:
    kind, _, name = key.partition(".")
    if not is_free_key(key):
        return (lambda one: one.facts.get(key)) if key in FIELDS else attrgetter(key)
    if kind == "label":
        return lambda one: one.labels.get(name)
    return lambda one: one.settings.get(name, one.incidental_settings.get(name))


@cache
def _cached_properties(kind: type) -> list[str]:
    return [name for name, one in getmembers(kind) if isinstance(one, cached_property)]


_Result = TypeVar("_Result", bound=BaseResult)


def by_release(results: Iterable[_Result]) -> dict[str, list[_Result]]:
    releases: dict[str, list[_Result]] = {}
    for result in results:
        releases.setdefault(result.release, []).append(result)
    return releases


def result_name(facts: Facts, *distinctions: object) -> str:
    """For a result without a recipe or a name."""
    named = set(FACT_KEYS) - {"steps", "fp8_scaling"}
    configuration = {key: value for key, value in facts.items() if key in named}
    if "architecture" in facts and ("model" not in facts or is_description(facts["model"])):
        distinctions += (facts["architecture"],)
    task = facts.get("task") or ("rl" if is_rl(facts) else "training")
    words = [facts.get("model"), task, facts.get("system"), facts.get("precision")]
    readable = slug("-".join(word for word in words if word).lower())[:80]
    return f"{readable}-{digest([configuration, *distinctions], 6)}"
