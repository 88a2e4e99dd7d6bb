"""NeMo RL's entry points: its config file, with the recipe's fields as overrides."""

from typing import Any

from perfdocs.model.catalogue import Catalogue
from perfdocs.recipes.recipe import Recipe, rope_scaling
from perfdocs.recipes.trainer import Command, Placement, override_value, refuse, refuse_fields

_BASE_CONFIGS = {"grpo": "grpo_math_1B.yaml", "sft": "sft.yaml", "dpo": "dpo.yaml"}
_LOOPS = {"grpo": "grpo", "dapo": "grpo", "sft": "sft", "lora": "sft", "dpo": "dpo"}
_DTYPES = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32"}
_KEYS = {
    "seq_length": "policy.max_total_sequence_length",
    "global_batch_size": "policy.train_global_batch_size",
    "micro_batch_size": "policy.train_micro_batch_size",
    "dataset": "data.train.dataset_name",
    "generation.prompts": "grpo.num_prompts_per_step",
    "generation.samples_per_prompt": "grpo.num_generations_per_prompt",
    "generation.tp": "policy.generation.vllm_cfg.tensor_parallel_size",
    "generation.pp": "policy.generation.vllm_cfg.pipeline_parallel_size",
}
_MEGATRON_SIZES = {
    "tp": "tensor_model",
    "pp": "pipeline_model",
    "cp": "context",
    "ep": "expert_model",
    "etp": "expert_tensor",
}
_DTENSOR_SIZES = {"tp": "tensor", "cp": "context", "ep": "expert"}


def command(recipe: Recipe, place: Placement, catalogue: Catalogue) -> Command:
    refuse_fields(recipe, "parallel.vp", "parallel.fsdp")
    loop = _LOOPS.get(recipe.get("task"))
    if loop is None:
        raise refuse(recipe, "task", f"use one of {', '.join(_LOOPS)}.")
    # What the config file already says needs no override.
    own = {key: value for key, value in recipe.fields.items() if recipe.config_facts.get(key) != value}
    overrides = {
        **({"policy.model_name": _model_name(recipe)} if "model" in own else {}),
        "cluster.num_nodes": place.nodes,
        "cluster.gpus_per_node": place.gpus_per_node,
        **({f"{loop}.max_num_steps": own["steps"]} if "steps" in own else {}),
        **{name: own[key] for key, name in _KEYS.items() if key in own},
        **_task(recipe, own),
        **_layout(recipe, own),
        **_precision(recipe, own),
        **_generation(own, place),
        **_rope(recipe, own),
        # Checks need tags that only TensorBoard gets.
        "logger.log_dir": str(place.job_folder / "logs"),
        "logger.tensorboard_enabled": True,
        **{key.lstrip("+"): value for key, value in recipe.section("options").items()},
    }
    config = recipe.get("config")
    path = str(place.project_root / config) if config else f"examples/configs/{_BASE_CONFIGS[loop]}"
    arguments = ["uv", "run", f"examples/run_{loop}.py", "--config", path]
    arguments += [f"++{key}={override_value(value)}" for key, value in overrides.items()]
    return Command(arguments, place.checkout("nemo-rl"), "ray")


def _model_name(recipe: Recipe) -> str:
    if recipe.hf_config:
        raise refuse(
            recipe, "model", "it loads weights, so give a Hugging Face name instead of a config.json."
        )
    return str((recipe.model and recipe.model.hf_name) or recipe.get("model"))


def _task(recipe: Recipe, own: dict[str, Any]) -> dict[str, Any]:
    if own.get("task") == "lora" or ("task" in own and recipe.get("config") and own["task"] != "dapo"):
        raise refuse(recipe, "task", "choose a config file for that task, and leave the field out.")
    return {"grpo.use_dynamic_sampling": True} if own.get("task") == "dapo" else {}


def _layout(recipe: Recipe, own: dict[str, Any]) -> dict[str, Any]:
    sizes = {
        key.removeprefix("parallel."): value for key, value in own.items() if key.startswith("parallel.")
    }
    if recipe.get("backend") == "DTensor":
        for key in sorted(sizes.keys() - _DTENSOR_SIZES.keys()):
            raise refuse(recipe, f"parallel.{key}", "the DTensor backend has no such size. Remove it.")
        return {
            f"policy.dtensor_cfg.{_DTENSOR_SIZES[key]}_parallel_size": size for key, size in sizes.items()
        }
    overrides: dict[str, Any] = {}
    if not recipe.get("config"):
        overrides = {"policy.dtensor_cfg.enabled": False, "policy.megatron_cfg.enabled": True}
        overrides |= {"policy.optimizer": None, "policy.scheduler": None}
    for key, name in _MEGATRON_SIZES.items():
        if key in sizes:
            overrides[f"policy.megatron_cfg.{name}_parallel_size"] = sizes[key]
    if "tp" in sizes:
        overrides["policy.megatron_cfg.sequence_parallel"] = sizes["tp"] > 1
        overrides["policy.make_sequence_length_divisible_by"] = sizes["tp"]
    return overrides


def _precision(recipe: Recipe, own: dict[str, Any]) -> dict[str, Any]:
    overrides: dict[str, Any] = {}
    training, generation = own.get("precision"), own.get("generation.precision")
    if training in _DTYPES:
        overrides["policy.precision"] = _DTYPES[training]
        if recipe.config_facts.get("precision") in ("fp8", "mxfp8"):
            overrides["policy.megatron_cfg.fp8_cfg.enabled"] = False
    elif training == "fp8" and recipe.get("backend") != "DTensor":
        fp8 = {"enabled": True, "fp8": "e4m3", "fp8_recipe": "blockwise", "fp8_param": False}
        overrides |= {f"policy.megatron_cfg.fp8_cfg.{key}": value for key, value in fp8.items()}
    elif training:
        raise refuse(recipe, "precision", f"set {training} up in a config file, and leave the field out.")
    if generation == "nvfp4":
        raise refuse(recipe, "generation.precision", "use bf16, fp8 or mxfp8.")
    if generation:
        overrides["policy.generation.vllm_cfg.precision"] = _DTYPES.get(generation, "fp8")
        if "mxfp8" in (generation, recipe.config_facts.get("generation.precision")):
            overrides["policy.generation.vllm_cfg.is_mx"] = generation == "mxfp8"
    return overrides


def _generation(own: dict[str, Any], place: Placement) -> dict[str, Any]:
    overrides: dict[str, Any] = {}
    if (age := own.get("generation.off_policy_steps")) is not None:
        overrides["grpo.async_grpo.enabled"] = age > 0
    if age:
        overrides["grpo.async_grpo.max_trajectory_age_steps"] = age
        overrides["loss_fn.use_importance_sampling_correction"] = True
        overrides["policy.generation.vllm_cfg.async_engine"] = True
    if gpus := own.get("generation.gpus"):
        overrides["policy.generation.colocated.enabled"] = False
        overrides["policy.generation.colocated.resources.num_nodes"] = -(-gpus // place.gpus_per_node)
        overrides["policy.generation.colocated.resources.gpus_per_node"] = min(gpus, place.gpus_per_node)
    return overrides


def _rope(recipe: Recipe, own: dict[str, Any]) -> dict[str, Any]:
    if not any(key.startswith("rope_scaling.") for key in own):
        return {}
    return {
        f"policy.hf_config_overrides.rope_scaling.{key}": value for key, value in rope_scaling(recipe).items()
    }
