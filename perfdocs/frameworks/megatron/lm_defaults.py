"""What a benchmark of Megatron-LM sets beside its recipe. docs/reference/trainers.md lists them."""

from typing import Any

from perfdocs.model.facts import FP8_SCALINGS

Flags = dict[str, Any]

# Megatron's own default for FP8 is delayed scaling. Bridge's is current scaling, and so is ours.
FP8_RECIPES = {ours: theirs for theirs, ours in FP8_SCALINGS.items()}
PRECISION_FLAGS: dict[str, Flags] = {
    "fp32": {},
    "fp16": {"fp16": True},
    "bf16": {"bf16": True},
    "fp8": {"bf16": True, "fp8-format": "hybrid", "fp8-recipe": FP8_RECIPES["current"]},
    "mxfp8": {"bf16": True, "fp8-format": "e4m3", "fp8-recipe": "mxfp8"},
    "nvfp4": {"bf16": True, "fp4-format": "e2m1", "fp4-recipe": "nvfp4"},
}


def benchmark_defaults(given: Flags, gpus_per_node: int) -> Flags:
    """Each is left out where the given flags rule it out."""
    is_sharded = given.get("use-distributed-optimizer", True)
    overlaps = given.get("overlap-grad-reduce", True)
    is_tp_in_node = given.get("tensor-model-parallel-size") in range(2, gpus_per_node + 1)
    has_splits = any(given.get(name) for name in ("train-data-path", "per-split-data-args-path"))
    return {
        "attention-dropout": 0.0,
        "hidden-dropout": 0.0,
        "use-distributed-optimizer": True,
        "overlap-grad-reduce": True,
        "overlap-param-gather": bool(is_sharded and overlaps),
        "tp-comm-overlap": bool(is_tp_in_node and given.get("sequence-parallel") and given.get("bf16")),
        "grad-reduce-in-bf16": bool(
            given.get("bf16") and not given.get("accumulate-allreduce-grads-in-fp32")
        ),
        "cross-entropy-loss-fusion": True,
        "no-create-attention-mask-in-dataloader": not given.get("reset-attention-mask"),
        "manual-gc": True,
        "manual-gc-interval": 100 if given.get("manual-gc", True) else None,
        **(_for_fp8(given, bool(is_sharded)) if given.get("fp8-format") else {}),
        **(_for_experts(given) if given.get("num-experts") else {}),
        "split": None if has_splits else "99,1,0",
        "lr": 1.5e-4,
        "eval-iters": 0,
        "eval-interval": 100,
        "log-interval": 1,
        "log-throughput": True,
    }


def _for_fp8(given: Flags, is_sharded: bool) -> Flags:
    """As in Megatron-Bridge's presets."""
    recipe = given.get("fp8-recipe")
    can_gather = is_sharded and recipe != "blockwise" and not given.get("optimizer-cpu-offload")
    gathers = bool(given.get("fp8-param-gather", can_gather))
    return {
        "fp8-param-gather": gathers,
        "reuse-grad-buf-for-mxfp8-param-ag": gathers and recipe == "mxfp8",
        **({"fp8-amax-history-len": 1024, "fp8-amax-compute-algo": "max"} if recipe == "delayed" else {}),
    }


def _for_experts(given: Flags) -> Flags:
    return {
        "moe-token-dispatcher-type": "alltoall",
        "moe-grouped-gemm": True,
        "moe-permute-fusion": True,
        "moe-router-dtype": "fp32",
        # An untrained router sends mock tokens to a few experts, which no real run does for long.
        "moe-router-force-load-balancing": bool(given.get("mock-data")),
    }
