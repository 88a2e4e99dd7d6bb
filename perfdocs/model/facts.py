"""The table of fields. It gives the type of a run's facts, a recipe's schema, defaults and columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, cast

from typing_extensions import TypedDict

from perfdocs.model.catalogue import Catalogue, spelling_free
from perfdocs.util.findings import PerfdocsError, suggest


@dataclass(frozen=True)
class Field:
    heading: str
    meaning: str = ""
    default: int | str | None = None
    defining: bool = False
    rl_heading: str | None = None


def _size(heading: str, meaning: str, default: int | None = None, rl_heading: str | None = None) -> Field:
    return Field(heading, meaning, default, True, rl_heading)


_LENGTH = _size("Sequence Length", "The most tokens in one training sequence.", None, "T-Max Sequence Length")
_OFF_POLICY = "Whether samples come from the current weights, or from weights up to that many steps old."

Facts = TypedDict(
    "Facts",
    {
        "model": Annotated[str, Field("Model", defining=True)],
        "task": Annotated[str, Field("Task", default="pretrain", defining=True, rl_heading="Algorithm")],
        "trainer": Annotated[str, Field("Trainer")],
        "backend": Annotated[str, Field("Backend", "The library that trains the policy.")],
        "system": Annotated[str, Field("System", defining=True)],
        "precision": Annotated[str, Field("Precision", "The number format of training.", defining=True)],
        "fp8_scaling": Annotated[str, Field("FP8 scaling", "How FP8 values are scaled.", defining=True)],
        "generation.precision": Annotated[str, Field("Generation precision")],
        "dataset": Annotated[str, Field("Dataset")],
        "gpus": Annotated[int, _size("#-GPUs", "The number of devices, including any that only generate.")],
        "seq_length": Annotated[int, _LENGTH],
        "global_batch_size": Annotated[
            int, _size("GBS", "Global batch size: sequences in one optimizer step.", None, "T-GBS")
        ],
        "micro_batch_size": Annotated[
            int, _size("MBS", "Micro batch size: sequences in one forward pass on one device.", 1)
        ],
        "steps": Annotated[int, Field("Steps", "The steps that the run planned.")],
        "parallel.tp": Annotated[int, _size("TP", "Tensor parallel size.", 1)],
        "parallel.pp": Annotated[int, _size("PP", "Pipeline parallel size.", 1)],
        "parallel.cp": Annotated[int, _size("CP", "Context parallel size.", 1)],
        "parallel.vp": Annotated[int, _size("VP", "Virtual pipeline stages on each pipeline rank.")],
        "parallel.ep": Annotated[int, _size("EP", "Expert parallel size.", 1)],
        "parallel.etp": Annotated[int, _size("ETP", "Tensor parallel size inside the experts.")],
        "parallel.fsdp": Annotated[int, _size("FSDP", "Fully sharded data parallelism: 0 is off.", 0)],
        "generation.prompts": Annotated[int, Field("Prompts", "Prompts in one step.")],
        "generation.samples_per_prompt": Annotated[int, Field("Samples per prompt")],
        "generation.batch_size": Annotated[
            int, Field("G-GBS", "Samples generated in one step: prompts times samples per prompt.")
        ],
        "generation.tp": Annotated[int, Field("Generation TP", default=1)],
        "generation.pp": Annotated[int, Field("Generation PP", default=1)],
        "generation.gpus": Annotated[int, Field("Generation GPUs", "The devices that only generate.")],
        "generation.off_policy_steps": Annotated[int, Field("On/Off policy", _OFF_POLICY, default=0)],
        # The sizes of the model, as far as a log states them.
        "architecture": dict[str, int],
        # Where a run came from. These are no fields of a recipe.
        "container": str,
        "commit": str,
        "command": str,
        "date": str,
    },
    total=False,
)

_HINTS = Facts.__annotations__
FIELDS: dict[str, Field] = {
    key: hint.__metadata__[0] for key, hint in _HINTS.items() if hasattr(hint, "__metadata__")
}
FACT_KEYS = tuple(FIELDS)
COUNT_KEYS = tuple(key for key in FIELDS if _HINTS[key].__origin__ is int)
PROVENANCE_KEYS = tuple(key for key in _HINTS if _HINTS[key] is str)
# Runs that differ in one of these are not repeats, and a run that differs from its recipe did not follow it.
DEFINING_KEYS = tuple(key for key, one in FIELDS.items() if one.defining or key.startswith("generation."))
_SETTABLE = (*FACT_KEYS, *PROVENANCE_KEYS)
_GENERATION_KEYS = {key for key in FIELDS if key.startswith("generation.")}
DEFAULTS: dict[str, Any] = {key: one.default for key, one in FIELDS.items() if one.default is not None}

RL_TASKS = ("grpo", "dapo", "ppo")
SUPERVISED_TASKS = ("pretrain", "sft", "lora", "dpo")
# Any other word names a task too.
KNOWN_TASKS = (*SUPERVISED_TASKS, *RL_TASKS, "distillation")
# The metrics of these tasks look alike, so a task that was guessed from them may be one of its variants.
TASK_VARIANTS = {"sft": ("lora",), "grpo": ("dapo", "ppo", "distillation")}
PRECISIONS = ("bf16", "fp8", "mxfp8", "nvfp4", "fp16", "fp32")
# By Megatron's name for each. MXFP8 is a precision of its own.
FP8_SCALINGS = {"tensorwise": "current", "blockwise": "blockwise", "delayed": "delayed"}

_PRECISION_SPELLINGS = {name: name for name in PRECISIONS}
_PRECISION_SPELLINGS |= {"bfloat16": "bf16", "float16": "fp16", "float32": "fp32", "fp8mx": "mxfp8"}
_PRECISION_SPELLINGS |= {"fp4": "nvfp4"} | dict.fromkeys(("float8", "fp8cs", "fp8sc", "fp8ds"), "fp8")


def precision_name(text: str) -> str | None:
    return _PRECISION_SPELLINGS.get(spelling_free(text))


def clean_facts(raw: Mapping[str, Any]) -> Facts:
    """The well-formed facts among values that a log gave. The rest is unknown, not an error."""
    facts: dict[str, Any] = {}
    for key, value in raw.items():
        section, _, size = str(key).partition(".")
        if key in COUNT_KEYS or (section == "architecture" and size):
            text = str(int(value) if isinstance(value, bool) else value).removesuffix(".0")
            if text.isascii() and text.isdigit() and len(text) < 16 and (int(text) or DEFAULTS.get(key) == 0):
                holder, name = (facts, key) if key in COUNT_KEYS else (facts.setdefault(section, {}), size)
                holder[name] = int(text)
        elif isinstance(value, str) and value and key in _SETTABLE:
            facts[key] = (precision_name(value) or value) if key.endswith("precision") else value
    return cast(Facts, facts)


def parse_assignments(assignments: Iterable[str], flag: str = "--set") -> Facts:
    """The facts given as --set KEY=VALUE."""
    given = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise PerfdocsError(f"{flag} {assignment}: write it as KEY=VALUE, such as {flag} gpus=8.")
        given[key.strip()] = value.strip()
    return checked_facts(given, flag)


def checked_facts(given: Mapping[str, Any], flag: str = "--set") -> Facts:
    """Facts that a user stated. Here a malformed one is an error."""
    facts: Facts = {}
    for key, value in flatten(given).items():
        if key not in _SETTABLE:
            raise PerfdocsError(f"{flag} {key}: no such fact. {suggest(key, _SETTABLE)}")
        cleaned = clean_facts({key: str(value).lower() if key in ("task", "trainer") else str(value)})
        if not cleaned:
            wanted = "a positive whole number" if key in COUNT_KEYS else "a value"
            raise PerfdocsError(f"{flag} {key}={value}: give {wanted}.")
        if key.endswith("precision") and cleaned.get(key) not in PRECISIONS:
            raise PerfdocsError(f"{flag} {key}={value}: unknown value. {suggest(str(value), PRECISIONS)}")
        if key == "fp8_scaling" and value not in (scalings := FP8_SCALINGS.values()):
            raise PerfdocsError(f"{flag} {key}={value}: unknown value. {suggest(str(value), scalings)}")
        facts |= cleaned
    return facts


def with_catalogue_names(facts: Facts, catalogue: Catalogue) -> Facts:
    named = facts.copy()
    if "model" in named:
        named["model"] = catalogue.model_name(named["model"])
    if "system" in named:
        named["system"] = catalogue.system_name(named["system"])
    return named


def generation_batch(facts: Facts) -> int | None:
    samples = facts.get("generation.prompts", 0) * facts.get("generation.samples_per_prompt", 0)
    return samples or facts.get("generation.batch_size")


def as_count(value: Any) -> int:
    """0 for what is no positive whole number."""
    return clean_facts({"steps": value}).get("steps", 0)


def is_rl(facts: Facts) -> bool:
    return facts.get("task") in RL_TASKS or not _GENERATION_KEYS.isdisjoint(facts)


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Dotted keys for the leaves. Nulls and empty mappings are left out."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        elif value is not None:
            flat[f"{prefix}{key}"] = value
    return flat


def nested(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Fields under dotted keys, in a recipe's shape."""
    sections: dict[str, Any] = {}
    for key, value in fields.items():
        group, dot, leaf = key.partition(".")
        (sections.setdefault(group, {}) if dot else sections)[leaf or key] = value
    return sections


def nested_facts(facts: Facts) -> dict[str, Any]:
    """With null for what is unknown."""
    return nested({key: facts.get(key) for key in FACT_KEYS})
