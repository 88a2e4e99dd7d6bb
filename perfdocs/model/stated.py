"""What the sizes that a log states say about its model: which it is, how large, and what a token costs."""

import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from perfdocs.model.architecture import Model
from perfdocs.model.catalogue import Catalogue

Sizes = Mapping[str, int]

# Beside the fields of Model, a log may state `parameters`, `ffn_matrices` (3 if gated, else 2),
# `embeddings` (1 if tied, else 2), and `other_layers` (1 if it has layers that those cannot describe).
_SIZES = {one.name for one in fields(Model) if one.type in (int, int | None)}
_IDENTIFYING = ("layers", "hidden", "heads")
_DESCRIPTION = re.compile(r"(?:[\d.]+[KMBT](?:-A[\d.]+[KMBT])?|\d+-layer, \d+-wide)(?: dense| MoE| model)")
_SIZE_IN_NAME = re.compile(r"(?<![\dx.a-z])(\d{1,4}(?:\.\d{1,2})?)([BM])(?![a-z])", re.I)
# Names round, and leave out prediction heads.
_NAME_TOLERANCE = 0.25


def built_from(sizes: Sizes) -> Model | None:
    """None unless they state all that the FLOPs formula needs."""
    is_moe = sizes.get("experts", 1) > 1
    needed = {*_IDENTIFYING, "vocab", "ffn", "ffn_matrices", *(("top_k",) if is_moe else ())}
    if not needed <= sizes.keys() or "other_layers" in sizes:
        return None
    known: dict[str, Any] = {key: value for key, value in sizes.items() if key in _SIZES}
    known |= {"expert_ffn": sizes.get("expert_ffn", sizes["ffn"])} if is_moe else {"experts": 0}
    return Model(
        "",
        **known,
        gated=sizes["ffn_matrices"] == 3,
        tied_embeddings=sizes.get("embeddings") == 1,
        attention="mla" if "kv_rank" in sizes else "gqa",
    )


def differences(sizes: Sizes, model: Model) -> dict[str, int]:
    """The stated sizes that are not the model's. Vocabularies are padded, and prediction heads optional."""
    own = {key: getattr(model, key) for key in _IDENTIFYING}
    own |= {"experts": model.experts or 1, "ffn_matrices": 3 if model.gated else 2}
    own |= {"top_k": model.top_k, "expert_ffn": model.expert_ffn} if model.experts else {"ffn": model.ffn}
    own |= {"kv_heads": model.key_value_heads} if model.attention == "gqa" else {}
    return {key: sizes[key] for key, value in own.items() if sizes.get(key, value) != value}


def catalogue_match(sizes: Sizes, catalogue: Catalogue) -> Model | None:
    """The first, where models such as Llama 3 and 3.1 share an architecture."""
    if not {*_IDENTIFYING, "experts"} <= sizes.keys() or not sizes.keys() & {"ffn", "expert_ffn"}:
        return None
    depths = sizes.get("mtp_layers", 0)
    for model in sorted(catalogue.models.values(), key=lambda one: one.mtp_layers != depths):
        is_other = bool(model.hybrid_pattern or model.window_layers or model.attention == "other")
        has_vocabulary = abs(sizes.get("vocab", model.vocab) / model.vocab - 1) < 0.02
        if has_vocabulary and is_other == ("other_layers" in sizes) and not differences(sizes, model):
            return model
    return None


def parameters(model: Model, *, active: bool = False) -> int:
    """Of a model without Mamba layers. Norms and routers are too small to count."""
    hidden, heads = model.hidden, model.heads
    attention = 2 * hidden * model.head_size * (heads + model.key_value_heads)
    if model.attention == "mla":
        width = heads * (model.qk_nope_dim + model.qk_rope_dim)
        query = model.q_rank * (hidden + width) if model.q_rank else hidden * width
        key_value = model.kv_rank * (hidden + heads * (model.qk_nope_dim + model.v_dim))
        attention = query + key_value + hidden * (model.qk_rope_dim + heads * model.v_dim)
    moe_layers = (model.layers if model.moe_layers is None else model.moe_layers) if model.experts else 0
    experts = (model.top_k if active else model.experts) * model.expert_ffn + model.shared_ffn
    widths = moe_layers * experts + (model.layers - moe_layers) * model.ffn
    embeddings = (1 if model.tied_embeddings else 2) * model.vocab * hidden
    return model.layers * attention + (3 if model.gated else 2) * hidden * widths + embeddings


def in_short(count: float) -> str:
    larger = (one for one in (("T", 1e12), ("B", 1e9), ("M", 1e6)) if count >= one[1])
    unit, scale = next(larger, ("K", 1e3))
    return (
        f"{count / scale:.1f}".removesuffix(".0") + unit
        if count < 10 * scale
        else f"{count / scale:.0f}{unit}"
    )


def description(sizes: Sizes) -> str | None:
    """A name for a model that has none, such as "1.5B dense"."""
    kind = "MoE" if sizes.get("experts", 1) > 1 else "dense" if "experts" in sizes else "model"
    kind = "model" if "other_layers" in sizes else kind
    if model := built_from(sizes):
        active = f"-A{in_short(parameters(model, active=True))}" if model.experts else ""
        return f"{in_short(parameters(model))}{active} {kind}"
    if "parameters" in sizes:
        return f"{in_short(sizes['parameters'])} {kind}"
    return (
        f"{sizes['layers']}-layer, {sizes['hidden']}-wide {kind}"
        if {"layers", "hidden"} <= sizes.keys()
        else None
    )


def is_description(name: str) -> bool:
    return _DESCRIPTION.fullmatch(name) is not None


def contradiction(name: str, sizes: Sizes, named: Model | None) -> str | None:
    """What the log says that shows another model than the one of that name."""
    if named and (other := differences(sizes, named)):
        return ", ".join(f"{size} {value}" for size, value in other.items())
    model, claim = built_from(sizes), _SIZE_IN_NAME.search(name.rpartition("/")[2])
    counted = sizes.get("parameters") or (parameters(model) if model else None)
    claimed = float(claim[1]) * (1e9 if claim[2] in "bB" else 1e6) if claim else None
    if named and not named.hybrid_pattern and named.attention != "other":
        claimed = parameters(named)
    if counted and claimed and abs(counted / claimed - 1) > _NAME_TOLERANCE:
        return f"{in_short(counted)} parameters"
    return None
