"""Model FLOPs for one trained token: six for each multiply-accumulate of the forward pass."""

from perfdocs.model.architecture import Model

# Stored with each result. Raise it with any change that moves a figure.
FORMULA_VERSION = 1


def flops_per_token(model: Model, seq_length: float, *, causal: bool = True) -> float:
    keys_seen = seq_length / 2 if causal else seq_length
    attention = _attention(model, keys_seen)
    width_factor = (3 if model.gated else 2) * model.hidden
    dense = width_factor * model.ffn
    routed = (
        (3 if model.gated else 2) * (model.expert_hidden or model.hidden) * model.top_k * model.expert_ffn
    )
    moe = routed + 2 * model.hidden * model.expert_hidden + width_factor * model.shared_ffn
    head = model.hidden * -(-model.vocab // model.vocab_divisor) * model.vocab_divisor

    if model.hybrid_pattern:
        parts = {"M": _mamba(model), "*": attention, "-": dense, "E": moe}
        body = sum(parts.get(letter, 0) for letter in model.hybrid_pattern)
    else:
        moe_layers = (model.layers if model.moe_layers is None else model.moe_layers) if model.experts else 0
        body = model.layers * attention + moe_layers * moe + (model.layers - moe_layers) * dense
    window = model.window_tokens
    if causal and 0 < window < seq_length:
        sliding = window - window * (window - 1) / (2 * seq_length)
        windowed = _attention(model, window / 2 if model.window_is_chunk else sliding)
        body += model.window_layers * (windowed - attention)
    prediction_depth = attention + (moe if model.experts else dense) + 2 * model.hidden**2 + head
    return 6 * (body + head + model.mtp_layers * prediction_depth)


def _attention(model: Model, keys_seen: float) -> float:
    hidden, heads = model.hidden, model.heads
    if model.attention == "gqa":
        return 2 * model.head_size * (hidden * (heads + model.key_value_heads) + heads * keys_seen)
    query_width = heads * (model.qk_nope_dim + model.qk_rope_dim)
    query = model.q_rank * (hidden + query_width) if model.q_rank else hidden * query_width
    key_value = model.kv_rank * (hidden + heads * (model.qk_nope_dim + model.v_dim))
    projections = query + key_value + hidden * model.qk_rope_dim + heads * model.v_dim * hidden
    return projections + (query_width + heads * model.v_dim) * keys_seen


def _mamba(model: Model) -> float:
    inner = model.mamba_heads * model.mamba_head_dim
    projections = model.hidden * (3 * inner + 2 * model.mamba_groups * model.mamba_state + model.mamba_heads)
    return projections + 3.5 * inner * model.mamba_state
