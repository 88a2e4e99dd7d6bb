"""Facts about a run, under recipe field names. Nested fields have dotted keys: parallel.tp."""

from collections.abc import Iterable, Mapping
from typing import Any

from perfdocs.model.catalogue import Catalogue, spelling_free
from perfdocs.util.findings import PerfdocsError, suggest

Facts = dict[str, Any]

TASKS = ("pretrain", "sft", "lora", "grpo", "dapo", "dpo")
RL_TASKS = ("grpo", "dapo")
PRECISIONS = ("bf16", "fp8", "mxfp8", "nvfp4", "fp16", "fp32")
PARALLEL_KEYS = ("tp", "pp", "cp", "vp", "ep", "etp", "fsdp")

_PRECISION_SPELLINGS = {name: name for name in PRECISIONS} | {
    "bfloat16": "bf16",
    "float16": "fp16",
    "float32": "fp32",
    "float8": "fp8",
    "fp8cs": "fp8",
    "fp8sc": "fp8",
    "fp8ds": "fp8",
    "fp8mx": "mxfp8",
    "fp4": "nvfp4",
}
_MAY_BE_ZERO = ("parallel.fsdp", "generation.off_policy_steps")
COUNT_KEYS = (
    *("gpus", "seq_length", "global_batch_size", "micro_batch_size", "steps"),
    *(f"parallel.{key}" for key in PARALLEL_KEYS),
    *(f"generation.{key}" for key in ("prompts", "samples_per_prompt", "batch_size", "tp", "pp", "gpus")),
    "generation.off_policy_steps",
)
TEXT_KEYS = ("model", "task", "trainer", "backend", "system", "precision", "generation.precision", "dataset")
FACT_KEYS = (*TEXT_KEYS, *COUNT_KEYS)
PROVENANCE_KEYS = ("container", "commit", "command", "date")


def precision_name(text: str) -> str | None:
    return _PRECISION_SPELLINGS.get(spelling_free(text))


def clean_facts(raw: Mapping[str, Any]) -> Facts:
    """The well-formed facts among values that a log gave. The rest is unknown, not an error."""
    facts: Facts = {}
    for key, value in raw.items():
        if key in COUNT_KEYS:
            text = str(int(value) if isinstance(value, bool) else value).removesuffix(".0")
            if text.isascii() and text.isdigit() and len(text) < 16 and (int(text) or key in _MAY_BE_ZERO):
                facts[key] = int(text)
        elif isinstance(value, str) and value and key in (*TEXT_KEYS, *PROVENANCE_KEYS):
            facts[key] = (precision_name(value) or value) if key.endswith("precision") else value
    return facts


def parse_assignments(assignments: Iterable[str]) -> Facts:
    """The facts given as --set KEY=VALUE."""
    given = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise PerfdocsError(f"--set {assignment}: write it as KEY=VALUE, such as --set gpus=8.")
        given[key.strip()] = value.strip()
    return checked_facts(given)


def checked_facts(given: Mapping[str, Any]) -> Facts:
    """Facts that a user stated. Here a malformed one is an error."""
    facts: Facts = {}
    for key, value in flatten(given).items():
        if key not in (*FACT_KEYS, *PROVENANCE_KEYS):
            raise PerfdocsError(f"--set {key}: no such fact. {suggest(key, (*FACT_KEYS, *PROVENANCE_KEYS))}")
        cleaned = clean_facts({key: str(value).lower() if key in ("task", "trainer") else str(value)})
        if not cleaned:
            wanted = "a positive whole number" if key in COUNT_KEYS else "a value"
            raise PerfdocsError(f"--set {key}={value}: give {wanted}.")
        choices = TASKS if key == "task" else PRECISIONS if key.endswith("precision") else None
        if choices and cleaned[key] not in choices:
            raise PerfdocsError(f"--set {key}={value}: unknown value. {suggest(str(value), choices)}")
        facts |= cleaned
    return facts


def with_catalogue_names(facts: Facts, catalogue: Catalogue) -> Facts:
    named = dict(facts)
    if "model" in named:
        named["model"] = catalogue.model_name(named["model"])
    if "system" in named:
        named["system"] = catalogue.system_name(named["system"])
    return named


def generation_batch(facts: Facts) -> int | None:
    if facts.get("generation.prompts") and facts.get("generation.samples_per_prompt"):
        return int(facts["generation.prompts"] * facts["generation.samples_per_prompt"])
    return facts.get("generation.batch_size")


def is_rl(facts: Facts) -> bool:
    return facts.get("task") in RL_TASKS or any(key.startswith("generation.") for key in facts)


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Dotted keys for the leaves. Nulls and empty mappings are left out."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        elif value is not None:
            flat[f"{prefix}{key}"] = value
    return flat


def nested_facts(facts: Facts) -> dict[str, Any]:
    """Facts in a recipe's shape, with null for what is unknown."""
    nested: dict[str, Any] = {}
    for key in FACT_KEYS:
        group, dot, leaf = key.partition(".")
        if dot:
            nested.setdefault(group, {})[leaf] = facts.get(key)
        else:
            nested[key] = facts.get(key)
    return nested
