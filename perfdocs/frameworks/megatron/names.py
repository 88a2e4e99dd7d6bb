"""What the name of one of Megatron-Bridge's recipes says. It is all that its launcher selects by."""

import re
from typing import NamedTuple

SCRIPTS = "scripts/performance"
CONSTANTS = f"{SCRIPTS}/configs"
FUNCTIONS = "src/megatron/bridge/perf_recipes"
LAUNCHER = f"{SCRIPTS}/setup_experiment.py"
SCALINGS = {"fp8_cs": "current", "fp8_sc": "blockwise", "fp8_ds": "delayed"}

_CONSTANT = re.compile(
    r"(?!BASE_|_)(\w+)_([A-Z]+)_CONFIG_()([A-Z]+\d+[A-Z]?)_(FP8_[A-Z]{2}|[A-Z]+\d+)(?:_(\w+))?"
)
_FUNCTION = re.compile(r"(?!_)(\w+)_([a-z]+)_(\d+)gpu_([a-z\d]+)_([a-z\d]+)(?:_(\w+))?_config")


class RecipeName(NamedTuple):
    """Each part as the launcher's flag takes it."""

    family: str
    model: str
    task: str
    # A constant's name has no GPU count.
    gpus: str
    gpu: str
    precision: str
    variant: str

    @property
    def is_constant(self) -> bool:
        return not self.gpus


def parse_name(name: str, family: str = "") -> RecipeName | None:
    if not (found := _CONSTANT.fullmatch(name) or _FUNCTION.fullmatch(name)):
        return None
    model, task, gpus, gpu, precision, variant = (part.lower() for part in found.groups(""))
    return RecipeName(family, model, task, gpus, gpu, re.sub(r"^fp8(?=[a-z])", "fp8_", precision), variant)


def names_selected_by(given: RecipeName) -> list[str]:
    """The names that the launcher tries for these flags, as a function and then as a constant."""
    suffix = "" if given.variant in ("", "v1", "v2") else f"_{given.variant}"
    precision = given.precision.replace("_", "")
    function = f"{given.model}_{given.task}_{given.gpus}gpu_{given.gpu}_{precision}{suffix}_config"
    constant = f"{given.model}_{given.task}_config_{given.gpu}_{given.precision}"
    variants = ("_v2", "_v1", "") if given.variant in ("", "v2") else (f"_{given.variant}", "")
    return [function, *(f"{constant}{variant}".upper() for variant in variants)]
