"""Facts from Megatron-LM's arguments and Megatron-Bridge's configuration, in all their dump styles."""

import re
from collections.abc import Mapping
from typing import Any

from perfdocs.logs.console import UsedLines
from perfdocs.logs.lines import without_prefix
from perfdocs.logs.scanner import Block
from perfdocs.model.facts import FP8_SCALINGS

_FACTS = {
    "gpus": "world_size",
    **{name: name for name in ("seq_length", "global_batch_size", "micro_batch_size")},
    "steps": "train_iters",
    "log_interval": "log_interval",
    "parallel.tp": "tensor_model_parallel_size",
    "parallel.pp": "pipeline_model_parallel_size",
    "parallel.cp": "context_parallel_size",
    "parallel.vp": "virtual_pipeline_model_parallel_size",
    "parallel.ep": "expert_model_parallel_size",
    "parallel.etp": "expert_tensor_parallel_size",
    "model": "hf_model_id",
    "trainer": "trainer",
    "date": "date",
    "architecture.layers": "num_layers",
    "architecture.hidden": "hidden_size",
    "architecture.heads": "num_attention_heads",
    "architecture.ffn": "ffn_hidden_size",
    "architecture.kv_heads": "num_query_groups",
    "architecture.head_dim": "kv_channels",
    "architecture.vocab": "vocab_size",
    "architecture.experts": "num_experts",
    "architecture.top_k": "moe_router_topk",
    "architecture.expert_ffn": "moe_ffn_hidden_size",
    "architecture.mtp_layers": "mtp_num_layers",
}
_WANTED = {*_FACTS.values(), "bf16", "fp16", "fp8", "fp8_recipe", "fp4", "num_moe_experts"}
_GIVE_FACTS = {*_WANTED, "mixed_precision", "sft", "mock_data", "group_query_attention"}
# Where Bridge repeats a name in several sections, the later section here wins.
_SECTIONS = ("dataset", "optimizer", "logger", "train", "model", "mixed_precision")
_ARGUMENT = re.compile(r"(?:^|[ \]:]) {1,2}([a-z][a-z0-9_]{1,80}+) \.{1,60}+ (.*)")
_SETTING = re.compile(r"( {0,40}+)(\w{1,80}+):(?: (.*))?$")
_SUMMARY_SECTION = re.compile(r"\[(\w{1,40})\](?::| Non-default)")
_START_UP_OVER = ("] datetime:", "consumed samples", "Step Time :", "Starting training loop")


def _is_set(value: Any) -> bool:
    return str(value).lower() not in ("none", "null", "false", "")


def facts_from_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    facts = {fact: arguments[name] for fact, name in _FACTS.items() if _is_set(arguments.get(name))}
    if "architecture.layers" in facts:
        facts |= _as_built(arguments, facts)
    facts["precision"] = _precision(arguments)
    if facts["precision"] == "fp8":
        facts["fp8_scaling"] = _fp8_scaling(arguments)
    if _is_set(arguments.get("sft")):
        facts["task"] = "sft"
    if arguments.get("mock_data") == "True":
        facts["dataset"] = "mock"
    return facts


def _as_built(arguments: Mapping[str, Any], facts: dict[str, Any]) -> dict[str, Any]:
    """A dump also lists the defaults of features that are off. A dense model counts as one expert."""
    experts = facts.get("architecture.experts") or arguments.get("num_moe_experts")
    built: dict[str, Any] = (
        {"experts": experts} if _is_set(experts) else {"experts": 1, "top_k": None, "expert_ffn": None}
    )
    if str(arguments.get("group_query_attention")).lower() == "false":
        built["kv_heads"] = facts.get("architecture.heads")
    return {f"architecture.{size}": value for size, value in built.items()}


def _fp8_scaling(arguments: Mapping[str, Any]) -> str | None:
    preset = str(arguments.get("mixed_precision", "")).replace("subchannel", "blockwise")
    named = (name for name in FP8_SCALINGS.values() if f"fp8_{name}" in preset)
    return next(named, None) or FP8_SCALINGS.get(str(arguments.get("fp8_recipe")).rpartition(".")[2])


def _precision(arguments: Mapping[str, Any]) -> str | None:
    # An FP8 or FP4 run also has bf16 set, so the narrow formats come first.
    preset = str(arguments.get("mixed_precision", ""))
    if _is_set(arguments.get("fp4")) or "nvfp4" in preset:
        return "nvfp4"
    if _is_set(arguments.get("fp8")) or "fp8" in preset:
        return "mxfp8" if "mxfp8" in f"{arguments.get('fp8_recipe')} {preset}".lower() else "fp8"
    for name in ("bf16", "fp16"):
        if _is_set(arguments.get(name)) or name in preset:
            return name
    return "fp32" if "bf16" in arguments and "fp16" in arguments else None


def arguments_from_bridge(config: Mapping[str, Any]) -> dict[str, Any]:
    arguments: dict[str, Any] = {"trainer": "megatron-bridge"}
    for name in _SECTIONS:
        section = config.get(name)
        if isinstance(section, Mapping):
            arguments |= {key: value for key, value in section.items() if _is_set(value)}
        elif name == "mixed_precision" and _is_set(section):
            arguments[name] = section
    return arguments


def argument_rows(values: dict[str, Any], used: UsedLines) -> Block:
    """Megatron-LM's dotted rows."""

    def line(text: str, number: int) -> bool:
        if " .." in text and (row := _ARGUMENT.search(text[:2000])):
            values[row[1]] = row[2].strip()
            if row[1] in _GIVE_FACTS:
                used[number] = None
        elif "end of arguments" in text:
            used[number] = None
        return not any(sign in text for sign in ("end of arguments", *_START_UP_OVER))

    return line


def bridge_settings(values: dict[str, Any], used: UsedLines, first_line: str, *, is_summary: bool) -> Block:
    """Bridge's YAML or summary, read by the line: other ranks' output lands in the middle of it."""
    config: dict[str, Any] = {}
    opening = without_prefix(first_line)
    margin = len(opening) - len(opening.lstrip(" "))
    section, section_line = "", 0
    if is_summary:
        # The summary leaves out what is at its default.
        config["model"] = {_FACTS[f"parallel.{size}"]: 1 for size in ("tp", "pp", "cp", "ep")}

    def line(text: str, number: int) -> bool:
        nonlocal section, section_line
        if any(sign in text for sign in _START_UP_OVER):
            return False
        body = without_prefix(text).rstrip()[:2000]
        if is_summary and (heading := _SUMMARY_SECTION.search(body)):
            section, section_line = heading[1], number
        elif setting := _SETTING.match(body):
            depth, key = len(setting[1]) - margin, setting[2]
            value = (setting[3] or "").partition("(Mcore default:")[0].strip().strip("'\"")
            if depth <= 0 and not is_summary:
                if key != "mixed_precision" or not value:
                    if not value or value == "null":
                        section, section_line = key, number
                    return True
                config[key] = value
            elif section in _SECTIONS and (is_summary or depth == 2) and key in _WANTED:
                if isinstance(entries := config.setdefault(section, {}), dict):
                    entries[key] = value
                used[section_line] = None
            else:
                return True
            used[number] = None
            values.clear()
            values.update(arguments_from_bridge(config))
        return True

    return line
