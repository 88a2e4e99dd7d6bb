"""Megatron-Bridge: its launcher for its own recipes, and run_script.py, started directly, for ours."""

from typing import Any

from perfdocs.frameworks.megatron.launcher import SIZES, through_launcher
from perfdocs.frameworks.megatron.names import SCALINGS
from perfdocs.recipes.recipe import Recipe
from perfdocs.recipes.trainer import Command, Placement, Trainer, override_value, refuse, torchrun

_MODELS = {
    "llama3-8b": ("llama", "llama3_8b"),
    "llama3-70b": ("llama", "llama3_70b"),
    "llama3.1-405b": ("llama", "llama31_405b"),
    "qwen3-30b-a3b": ("qwen", "qwen3_30b_a3b"),
    "qwen3-235b-a22b": ("qwen", "qwen3_235b_a22b"),
    "deepseek-v3": ("deepseek", "deepseek_v3"),
    "gpt-oss-120b": ("gpt_oss", "gpt_oss_120b"),
    "nemotron-3-nano": ("nemotronh", "nemotron_3_nano"),
}
_PRECISIONS = {"bf16": "bf16", "fp8": "fp8_cs", "mxfp8": "fp8_mx", "nvfp4": "nvfp4"}
# Names in Bridge's workload configs whose flag or override is spelled otherwise.
_RENAMED = {
    "cpu_offloading_num_layers": "activation_offload_layers",
    "pp_layout": "model.pipeline_model_parallel_layout",
    "moe_flex_dispatcher_backend": "model.moe_flex_dispatcher_backend",
}


class BridgeTrainer(Trainer):
    name = "megatron-bridge"
    label = "Megatron-Bridge"
    checkout = "/opt/Megatron-Bridge"
    required = ("model", "system", "gpus", "precision")
    fields = ("task", "parallel", "dataset", "options", "fp8_scaling", *SIZES.values())

    def command(self, recipe: Recipe, place: Placement) -> Command:
        options = {_RENAMED.get(key, key): value for key, value in recipe.section("options").items()}
        if recipe.config.launch:
            return through_launcher(recipe, place, _option_arguments(options, {}))
        family, name = _MODELS.get(recipe.get("model"), (None, None))
        family, name = options.pop("model_family_name", family), options.pop("model_recipe_name", name)
        if not family or not name:
            advice = "give Bridge's names as options model_family_name and model_recipe_name."
            raise refuse(recipe, "model", advice)
        if recipe.get("precision") not in _PRECISIONS:
            raise refuse(recipe, "precision", f"use one of {', '.join(_PRECISIONS)}.")
        precision = _PRECISIONS[recipe.get("precision")]
        if scaling := recipe.get("fp8_scaling"):
            precision = next(flag for flag, name in SCALINGS.items() if name == scaling)
        if recipe.get("task") not in ("pretrain", "sft", "lora"):
            raise refuse(recipe, "task", "use pretrain, sft or lora.")
        if recipe.get("parallel.fsdp"):
            options.setdefault("use_megatron_fsdp", True)
        arguments = [
            *(torchrun(place) if place.is_local else [place.python]),
            str(place.checkout / "scripts/performance/run_script.py"),
            *("-m", family, "-mr", name),
            *("--task", options.pop("task", recipe.get("task")), "-g", recipe.get("system")),
            *("-c", options.pop("compute_dtype", precision)),
            *("-ng", recipe.get("gpus"), "-gn", place.gpus_per_node),
            *(word for flag, key in SIZES.items() if recipe.get(key) for word in (flag, recipe.get(key))),
            # Left out, it would keep the value of Bridge's own recipe.
            *("-vp", recipe.get("parallel.vp") if (recipe.get("parallel.vp") or 1) > 1 else "None"),
            *_option_arguments(options, {"logger.log_throughput": True}),
        ]
        return Command(list(map(str, arguments)), place.job_folder, "per-gpu")


def _option_arguments(options: dict[str, Any], overrides: dict[str, Any]) -> list[str]:
    """A plain name is a flag, and a dotted one overrides the configuration."""
    flags = []
    for key, value in options.items():
        if "." in key or value == []:
            overrides[key if "." in key else f"model.{key}"] = value
        else:
            text = ",".join(map(str, value)) if isinstance(value, list) else value
            flags += [f"--{key}", str(text).lower() if isinstance(text, bool) else str(text)]
    return [*flags, *(f"{key}={override_value(value)}" for key, value in overrides.items())]
