"""The architecture in Megatron's arguments. A dump also lists the defaults of features that are off."""

import re
from collections.abc import Mapping
from typing import Any

SIZES = {
    "layers": ("num_layers",),
    "hidden": ("hidden_size",),
    "heads": ("num_attention_heads",),
    "ffn": ("ffn_hidden_size",),
    "kv_heads": ("num_query_groups",),
    "head_dim": ("kv_channels",),
    "vocab": ("vocab_size", "padded_vocab_size"),
    "mtp_layers": ("mtp_num_layers",),
}
_OF_EXPERTS = {
    "experts": ("num_experts", "num_moe_experts"),
    "top_k": ("moe_router_topk",),
    "expert_ffn": ("moe_ffn_hidden_size",),
    "shared_ffn": ("moe_shared_expert_intermediate_size",),
}
_OF_LATENT_ATTENTION = {
    "q_rank": ("q_lora_rank",),
    "kv_rank": ("kv_lora_rank",),
    "qk_nope_dim": ("qk_head_dim",),
    "qk_rope_dim": ("qk_pos_emb_head_dim",),
    "v_dim": ("v_head_dim",),
}
_GATES = ("swiglu", "gated_linear_unit", "quick_geglu", "geglu")
_OTHER_LAYERS = (
    *("hybrid_override_pattern", "hybrid_layer_pattern", "is_hybrid_model", "window_size", "moe_latent_size"),
    *(
        "experimental_attention_variant",
        "linear_attention_type",
        "attention_output_gate",
        "decoder_num_layers",
    ),
    *("language_model_type", "vision_model_type", "heterogeneous_layers_config_path"),
)
SIZE_ARGUMENTS = {
    *(
        name
        for table in (SIZES, _OF_EXPERTS, _OF_LATENT_ATTENTION)
        for names in table.values()
        for name in names
    ),
    *(*_GATES, *_OTHER_LAYERS, "group_query_attention", "multi_latent_attention", "moe_layer_freq"),
    *("untie_embeddings_and_output_weights", "share_embeddings_and_output_weights", "tokenizer_type"),
}
_REPEATED = re.compile(r"\[([01, ]{1,2000})\](?:\*(\d{1,4}))?")


def is_set(value: Any) -> bool:
    return str(value).lower() not in ("none", "null", "false", "")


def architecture_in(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """As facts. A dense model counts as one expert."""

    def taken(table: Mapping[str, tuple[str, ...]]) -> dict[str, Any]:
        given = ((size, arguments.get(name)) for size, names in table.items() for name in reversed(names))
        return {size: value for size, value in given if is_set(value)}

    def is_on(*names: str) -> bool:
        return any(is_set(arguments.get(name)) for name in names)

    sizes = taken(SIZES)
    if "layers" in sizes:
        is_bridge = arguments.get("trainer") == "megatron-bridge"
        is_other = is_on(*_OTHER_LAYERS) or "Bert" in str(arguments.get("tokenizer_type"))
        sizes |= taken(_OF_EXPERTS) if is_on(*_OF_EXPERTS["experts"]) else {"experts": 1}
        if sizes["experts"] != 1 and is_on("moe_layer_freq"):
            sizes["moe_layers"] = _moe_layers(str(arguments["moe_layer_freq"]), str(sizes["layers"]))
            is_other |= not sizes["moe_layers"]
        if is_on("multi_latent_attention"):
            sizes |= taken(_OF_LATENT_ATTENTION)
            is_other |= not {"kv_rank", "qk_nope_dim", "qk_rope_dim", "v_dim"} <= sizes.keys()
        if str(arguments.get("group_query_attention")).lower() == "false":
            sizes["kv_heads"] = sizes.get("heads")
        if is_bridge or arguments.keys() & set(_GATES):
            sizes["ffn_matrices"] = 3 if is_on(*_GATES) else 2
        if is_bridge:
            sizes["embeddings"] = 1 if is_on("share_embeddings_and_output_weights") else 2
        elif "untie_embeddings_and_output_weights" in arguments:
            sizes["embeddings"] = 2 if is_on("untie_embeddings_and_output_weights") else 1
        sizes |= {"other_layers": 1} if is_other else {}
    return {f"architecture.{size}": value for size, value in sizes.items()}


def _moe_layers(pattern: str, layers: str) -> int | None:
    """Of every so many layers one, or a list such as [0,1,1] or ([0]*3+[1]*58)."""
    if re.fullmatch(r"[1-9][0-9]{0,3} [0-9]{1,6}", f"{pattern} {layers}"):
        return -(-int(layers) // int(pattern))
    parts = [(flags, int(times or 1)) for flags, times in _REPEATED.findall(pattern)]
    ones, every = (
        sum(sum(map(flags.count, kinds)) * times for flags, times in parts) for kinds in ("1", "01")
    )
    return ones if str(every) == layers else None
