"""The fields of a recipe. Each is optional, since a parent or a config file may give it."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from perfdocs.measure.window import Window
from perfdocs.model.facts import precision_name
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.schema import AnyCase, Strict, Text, Texts, TimeLimit

DEFAULT_TOLERANCE = 0.05


def _precision(value: Any) -> Any:
    return (precision_name(value) or value) if isinstance(value, str) else value


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a whole number")
    return value


def _share(value: Any) -> Any:
    return float(value[:-1]) / 100 if isinstance(value, str) and value.endswith("%") else value


def _window(spec: str) -> str:
    try:
        return Window.parse(spec).spec
    except PerfdocsError:
        raise ValueError("write 35:44 (step numbers), last:10 or skip:20") from None


def _variable(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError("a variable's name has letters, digits and underscores only")
    return name


Count = Annotated[int, BeforeValidator(_not_a_flag), Field(gt=0, lt=10**12)]
Precision = Annotated[Literal["bf16", "fp8", "mxfp8", "nvfp4", "fp16", "fp32"], BeforeValidator(_precision)]
Task = Annotated[Literal["pretrain", "sft", "lora", "grpo", "dapo", "dpo"], AnyCase]
Trainer = Annotated[Literal["builtin", "megatron-bridge", "megatron-lm", "nemo-rl", "command"], AnyCase]


class Parallel(Strict):
    tp: Count | None = None
    pp: Count | None = None
    cp: Count | None = None
    vp: Count | None = None
    ep: Count | None = None
    etp: Count | None = None
    # The size of the sharding group; true or 1 shards over all data-parallel ranks.
    fsdp: Annotated[int, Field(ge=0)] | None = None


class Generation(Strict):
    precision: Precision | None = None
    prompts: Count | None = None
    samples_per_prompt: Count | None = None
    tp: Count | None = None
    pp: Count | None = None
    off_policy_steps: Annotated[int, Field(ge=0)] | None = None
    gpus: Count | None = None


class RecipeFields(Strict):
    extends: Texts | None = None
    model: Text | None = None
    task: Task | None = None
    trainer: Trainer | None = None
    system: Text | None = None
    gpus: Count | None = None
    precision: Precision | None = None
    seq_length: Count | None = None
    global_batch_size: Count | None = None
    micro_batch_size: Count | None = None
    steps: Count | None = None
    parallel: Parallel | None = None
    generation: Generation | None = None
    rope_scaling: dict[str, Any] | None = None
    config: Text | None = None
    command: list[Text] | None = None
    options: dict[str, Any] | None = None
    env: dict[Annotated[str, AfterValidator(_variable)], Text | None] | None = None
    checks: Texts | None = None
    window: Annotated[Text, AfterValidator(_window)] | None = None
    dataset: Text | None = None
    notes: Text | Texts | None = None
    tolerance: Annotated[float, BeforeValidator(_share), Field(ge=0, lt=1)] | None = None
    time_limit: TimeLimit | None = None
