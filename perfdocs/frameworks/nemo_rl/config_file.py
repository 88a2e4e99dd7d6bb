"""A NeMo RL recipe file, composed as NeMo RL composes it."""

import operator
import posixpath
import re
import warnings
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from perfdocs.frameworks.nemo_rl.keys import GPUS_PER_NODE, ONLY_LOGS, ROPE, facts_from_config, keys_behind
from perfdocs.model.facts import FACT_KEYS, flatten
from perfdocs.recipes.recipe import ConfigFile
from perfdocs.recipes.tree import Tree
from perfdocs.util import limits, yamlio
from perfdocs.util.findings import PerfdocsError

_RESOLVED_CHARACTERS = 100_000

_ARITHMETIC = {"mul": operator.mul, "div": operator.truediv, "add": operator.add, "max": max}


def _on_numbers(function: Any, left: Any, right: Any) -> Any:
    if not all(isinstance(value, int | float) and abs(value) < 1e30 for value in (left, right)):
        raise ValueError("it takes two numbers")
    return function(left, right)


@cache
def _register_resolvers() -> None:
    with warnings.catch_warnings(action="ignore"):
        for name, function in _ARITHMETIC.items():
            OmegaConf.register_new_resolver(name, partial(_on_numbers, function), replace=True)


class NemoRlFiles:
    """Reads each file once, however many recipes inherit from it."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._composed: dict[str, dict[str, Any]] = {}
        # For each file, where each of its keys was last set.
        self._places: dict[str, dict[str, tuple[str, int | None]]] = {}

    def load(self, path: str, text: str, overrides: dict[str, Any]) -> ConfigFile:
        _register_resolvers()
        merged = self._compose(path, text, ())
        for key, value in overrides.items():
            for part in reversed(key.lstrip("+").split(".")):
                value = {part: value}
            merged = _merge(merged, value)
        raw = flatten(merged)
        _require_bounded(raw, path)
        try:
            config = OmegaConf.create(merged)
        except (OmegaConfBaseException, RecursionError) as problem:
            raise _unresolvable(problem, path) from None
        facts = facts_from_config(lambda key: _fact_at(config, merged, key, path))
        config = OmegaConf.create(_without_environment(merged))
        values = {key: _value_at(config, key, raw[key]) for key in raw if not ONLY_LOGS.search(key)}
        rope = {key.removeprefix(ROPE): value for key, value in values.items() if key.startswith(ROPE)}
        fields = {key: value for key, value in facts.items() if key in FACT_KEYS}
        per_node = size if isinstance(size := values.get(GPUS_PER_NODE), int) else None
        places = {f"config.{key}": place for key, place in self._places[path].items()}
        repeats = {
            f"config.{key}": [f"config.{name}" for name in names] for key, names in _references(raw).items()
        }
        repeats |= {f"config.{ROPE}{key}": [f"rope_scaling.{key}"] for key in rope}
        for name, keys in keys_behind(facts).items():
            for key in (f"config.{key}" for key in keys):
                repeats[key] = [*repeats.get(key, ()), name]
        files = list(dict.fromkeys([path, *(file for file, _ in places.values())]))
        return ConfigFile(fields | flatten(rope, "rope_scaling."), values, per_node, places, repeats, files)

    def _compose(self, path: str, text: str, children: tuple[str, ...]) -> dict[str, Any]:
        if path in self._composed:
            return self._composed[path]
        document = yamlio.load(text, path, decimals_are_numbers=True)
        if not isinstance(document.data, dict):
            raise PerfdocsError("A NeMo RL config must hold 'key: value' entries. Check the path.", path, 1)
        own, line = dict(document.data), document.line_of(("defaults",))
        parents = own.pop("defaults", None) or []
        merged: dict[str, Any] = {}
        places: dict[str, tuple[str, int | None]] = {}
        for parent in parents if isinstance(parents, list) else [parents]:
            parent_path = posixpath.normpath(posixpath.join(posixpath.dirname(path), str(parent)))
            if parent_path in (*children, path) or len(children) > limits.NESTING:
                chain = " -> ".join((*children, path, parent_path))
                raise PerfdocsError(f"'defaults' forms a cycle: {chain}. Remove one link.", path, line)
            if (found := self._tree.find(parent_path, "")) is None:
                message = f"'defaults' names {parent_path}, which does not exist. Give a path from this file."
                raise PerfdocsError(message, path, line)
            merged = _merge(merged, self._compose(*found, (*children, path)))
            places |= self._places[found[0]]
        self._places[path] = places | {
            ".".join(keys): (path, document.line_of(keys)) for keys in _leaves(own)
        }
        for name, section in own.items():
            if isinstance(section, dict) and section.get("_override_"):
                merged.pop(name, None)
                own[name] = {key: value for key, value in section.items() if key != "_override_"}
        self._composed[path] = _merge(merged, own)
        return self._composed[path]


def _leaves(section: dict[str, Any], *above: str) -> Iterator[tuple[str, ...]]:
    for key, value in section.items():
        yield from _leaves(value, *above, str(key)) if isinstance(value, dict) else [(*above, str(key))]


def _references(raw: dict[str, Any]) -> dict[str, list[str]]:
    texts = ((key, str(value)) for key, value in raw.items())
    return {key: re.findall(r"\$\{([\w.]{1,200})[}\[]", text) for key, text in texts if "${" in text}


def _merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _merge(merged[key], value)
        elif value != "???" or key not in merged:
            merged[key] = value
    return merged


def _without_environment(value: Any) -> Any:
    """With ${oc.env:...} escaped, so that stored values are the same on every machine and hold no secret."""
    if isinstance(value, dict):
        return {key: _without_environment(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_environment(item) for item in value]
    return value.replace("${oc.env:", "\\${oc.env:") if isinstance(value, str) else value


def _require_bounded(raw: dict[str, Any], path: str) -> None:
    """References can multiply a value just as YAML aliases can, so size them before resolving any."""
    texts = {key: str(value) for key, value in raw.items()}
    named = _references(raw)
    references = {name for names in named.values() for name in names}
    targets = {name: [key for key in raw if _may_mean(name, key)] for name in references}
    sizes = {key: len(text) for key, text in texts.items()}
    for _ in range(limits.NESTING):
        grown = {
            key: len(texts[key]) + sum(sizes[one] for name in names for one in targets[name] if one != key)
            for key, names in named.items()
        }
        if all(sizes[key] == size for key, size in grown.items()):
            return
        sizes |= grown
        if max(grown.values()) > _RESOLVED_CHARACTERS:
            raise PerfdocsError("Its ${...} references expand past the limit. Simplify them.", path)


def _may_mean(name: str, key: str) -> bool:
    is_relative = name.startswith(".") and f".{name.lstrip('.')}." in f".{key}."
    return is_relative or f"{key}.".startswith(f"{name}.")


def _unresolvable(problem: Exception, path: str, key: str = "The file") -> PerfdocsError:
    return PerfdocsError(f"{key} cannot be resolved: {str(problem).partition(chr(10))[0]}. Correct it.", path)


def _fact_at(config: DictConfig, merged: dict[str, Any], key: str, path: str) -> Any:
    try:
        return OmegaConf.select(config, key, throw_on_missing=False)
    except (OmegaConfBaseException, RecursionError) as problem:
        # A variable that only the job will have, or a path through a list or null, leaves the fact unknown.
        if "Environment variable" in str(problem) or key not in flatten(merged):
            return None
        raise _unresolvable(problem, path, key) from None


def _value_at(config: DictConfig, key: str, raw: Any) -> Any:
    """Resolved where it can be, and as written otherwise."""
    if "${" not in str(raw):
        return raw
    try:
        value = OmegaConf.select(config, key, default=raw)
        return OmegaConf.to_container(value, resolve=False) if OmegaConf.is_config(value) else value
    except (OmegaConfBaseException, RecursionError):
        return raw
