"""Facts from a NeMo RL configuration, whether a log dumped it or a recipe file holds it."""

import ast
import re
import warnings
from collections.abc import Callable
from typing import Any

from perfdocs.model.facts import Facts, clean_facts

# Gives the value at a dotted key, or None.
Lookup = Callable[[str], Any]

_DUMP_CHARACTERS = 500_000


def lookup_in(config: Any) -> Lookup:
    def value_at(key: str) -> Any:
        value = config
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return value

    return value_at


def parse_dump(text: str) -> dict[str, Any] | None:
    """A pretty-printed dict, or the repr of a pydantic MasterConfig. Nothing in it is executed."""
    if len(text) > _DUMP_CHARACTERS:
        return None
    for candidate in (text, re.sub(r"<[\w.]{1,100}+[: ][^<>\n]{0,200}+>", "None", text)):
        try:
            with warnings.catch_warnings(action="ignore"):
                value = _plain(ast.parse(candidate.strip(), mode="eval").body)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        return value if isinstance(value, dict) else None
    return None


def _plain(node: ast.expr | None) -> Any:
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Call):
        return {keyword.arg: _plain(keyword.value) for keyword in node.keywords}
    if isinstance(node, ast.Dict):
        return {str(_plain(key)): _plain(value) for key, value in zip(node.keys, node.values, strict=True)}
    if isinstance(node, ast.List | ast.Tuple):
        return [_plain(item) for item in node.elts]
    return None


def loop_of(get: Lookup) -> str | None:
    """The section that holds the training loop's settings."""
    return next((name for name in ("grpo", "dpo", "sft") if get(name) is not None), None)


def facts_from_config(get: Lookup) -> Facts:
    loop = loop_of(get)
    has_lora = get("policy.dtensor_cfg.lora_cfg.enabled") or get("policy.megatron_cfg.peft.enabled")
    raw = {
        "trainer": "nemo-rl",
        "task": "dapo"
        if get("grpo.use_dynamic_sampling")
        else "lora"
        if loop == "sft" and has_lora
        else loop,
        "model": get("policy.model_name"),
        "gpus": _product(get("cluster.num_nodes"), get("cluster.gpus_per_node")),
        "precision": get("policy.precision"),
        "seq_length": get("policy.max_total_sequence_length"),
        "global_batch_size": get("policy.train_global_batch_size"),
        "micro_batch_size": get("policy.train_micro_batch_size"),
        "steps": get(f"{loop}.max_num_steps"),
        "dataset": get("data.train.dataset_name") or get("data.dataset_name"),
        "container": get("container"),
        "commit": get("git_meta"),
    }
    return clean_facts(raw | _training_layout(get) | (_generation(get) if loop == "grpo" else {}))


def _product(left: Any, right: Any) -> int | None:
    return left * right if isinstance(left, int) and isinstance(right, int) else None


def _training_layout(get: Lookup) -> Facts:
    if get("policy.megatron_cfg.enabled"):
        names = {
            "tp": "tensor_model",
            "pp": "pipeline_model",
            "cp": "context",
            "ep": "expert_model",
            "etp": "expert_tensor",
            "vp": "virtual_pipeline_model",
        }
        facts = {
            f"parallel.{key}": get(f"policy.megatron_cfg.{name}_parallel_size") for key, name in names.items()
        }
        if get("policy.megatron_cfg.fp8_cfg.enabled"):
            facts["precision"] = (
                "mxfp8" if get("policy.megatron_cfg.fp8_cfg.fp8_recipe") == "mxfp8" else "fp8"
            )
        return facts | {"backend": "Megatron Core"}
    if get("policy.dtensor_cfg.enabled"):
        names = {"tp": "tensor", "cp": "context", "ep": "expert"}
        facts = {
            f"parallel.{key}": get(f"policy.dtensor_cfg.{name}_parallel_size") for key, name in names.items()
        }
        return facts | {"backend": "DTensor", "parallel.pp": 1}
    return {}


def _generation(get: Lookup) -> Facts:
    def engine(key: str) -> Any:
        uses_vllm = get("policy.generation.backend") in (None, "vllm")
        return get(f"policy.generation.vllm_cfg.{key}") if uses_vllm else None

    precision = engine("precision")
    facts = {
        "generation.precision": "mxfp8" if precision == "fp8" and engine("is_mx") else precision,
        "generation.prompts": get("grpo.num_prompts_per_step"),
        "generation.samples_per_prompt": get("grpo.num_generations_per_prompt"),
        "generation.tp": engine("tensor_parallel_size"),
        "generation.pp": engine("pipeline_parallel_size"),
        "generation.off_policy_steps": (
            get("grpo.async_grpo.max_trajectory_age_steps") if get("grpo.async_grpo.enabled") else 0
        ),
    }
    if get("policy.generation.colocated.enabled") is False:
        resources = "policy.generation.colocated.resources"
        facts["generation.gpus"] = _product(
            get(f"{resources}.gpus_per_node"), get(f"{resources}.num_nodes") or 1
        )
    return facts
