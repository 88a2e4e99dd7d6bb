"""Megatron-LM's pretrain_gpt.py under torchrun, on mock data unless the options name real data."""

from typing import Any

from perfdocs.model.architecture import Model
from perfdocs.recipes.recipe import Recipe
from perfdocs.recipes.trainer import Command, Placement, Trainer, refuse, torchrun

Flags = dict[str, Any]

_PRECISIONS: dict[str, Flags] = {
    "fp32": {},
    "fp16": {"fp16": True},
    "bf16": {"bf16": True},
    "fp8": {"bf16": True, "fp8-format": "hybrid"},
    "mxfp8": {"bf16": True, "fp8-format": "e4m3", "fp8-recipe": "mxfp8"},
    "nvfp4": {"bf16": True, "fp4-format": "e2m1", "fp4-recipe": "nvfp4"},
}
_MOCK_DATA: Flags = {"mock-data": True, "tokenizer-type": "NullTokenizer"}
_BENCHMARK: Flags = {
    **dict.fromkeys(("use-distributed-optimizer", "overlap-grad-reduce", "overlap-param-gather"), True),
    "split": "99,1,0",
    "lr": 1.5e-4,
    "eval-iters": 0,
    "eval-interval": 100,
    "log-interval": 1,
    "log-throughput": True,
}


class MegatronTrainer(Trainer):
    name = "megatron-lm"
    label = "Megatron-LM"
    checkout = "/opt/megatron-lm"
    required = ("model", "gpus", "precision", "seq_length", "global_batch_size", "steps")
    fields = (
        *("task", "micro_batch_size", "dataset", "options"),
        *(f"parallel.{size}" for size in ("tp", "pp", "cp", "vp", "ep", "etp")),
    )

    def command(self, recipe: Recipe, place: Placement) -> Command:
        if recipe.get("task") != "pretrain":
            raise refuse(recipe, "task", "it runs pretrain only. Use trainer megatron-bridge.")
        given = recipe.section("options")
        options = {key.lstrip("-").replace("_", "-"): value for key, value in given.items()}
        flags = {
            **(_architecture(recipe, recipe.model) if "num-layers" not in options else {}),
            "seq-length": recipe.get("seq_length"),
            "max-position-embeddings": recipe.get("seq_length"),
            "micro-batch-size": recipe.get("micro_batch_size"),
            "global-batch-size": recipe.get("global_batch_size"),
            "train-iters": recipe.get("steps"),
            **_layout(recipe),
            **_PRECISIONS[recipe.get("precision")],
            **({} if "data-path" in options else _MOCK_DATA),
            **_BENCHMARK,
            **options,
        }
        arguments = [*torchrun(place), str(place.checkout / "pretrain_gpt.py")]
        for name, value in flags.items():
            if value is not None and value is not False:
                values = [] if value is True else value if isinstance(value, list) else [value]
                arguments += [f"--{name}", *map(str, values)]
        # Megatron's argument checks insist on it with tensor or context parallelism before Blackwell.
        needs_one_queue = recipe.get("parallel.tp") > 1 or recipe.get("parallel.cp") > 1
        env = {"CUDA_DEVICE_MAX_CONNECTIONS": "1"} if needs_one_queue else {}
        return Command(arguments, place.job_folder, env=env)


def _architecture(recipe: Recipe, model: Model | None) -> Flags:
    if not model or not model.is_plain_transformer:
        reason = "it derives flags for dense and MoE transformers only."
        raise refuse(recipe, "model", f"{reason} Give them in options, from num-layers on.")
    return {
        "num-layers": model.layers,
        "hidden-size": model.hidden,
        "ffn-hidden-size": model.ffn or None,
        "num-attention-heads": model.heads,
        "group-query-attention": True,
        "num-query-groups": model.key_value_heads,
        "kv-channels": model.head_size,
        "swiglu": True,
        "normalization": "RMSNorm",
        "qk-layernorm": model.hf_type.startswith("qwen3"),
        "position-embedding-type": "rope",
        "untie-embeddings-and-output-weights": not model.tied_embeddings,
        "disable-bias-linear": True,
        "vocab-size": model.vocab,
        "num-experts": model.experts or None,
        "moe-router-topk": model.top_k or None,
        "moe-ffn-hidden-size": model.expert_ffn or None,
        "moe-shared-expert-intermediate-size": model.shared_ffn or None,
        "moe-grouped-gemm": bool(model.experts),
        "mtp-num-layers": model.mtp_layers or None,
    }


def _layout(recipe: Recipe) -> Flags:
    tp, pp, vp = recipe.get("parallel.tp"), recipe.get("parallel.pp"), recipe.get("parallel.vp") or 1
    model = recipe.model
    counts_ends = bool(model and model.pipeline_split == "layers+2" and model.layers % (pp * vp))
    return {
        "tensor-model-parallel-size": tp,
        "pipeline-model-parallel-size": pp,
        "context-parallel-size": recipe.get("parallel.cp"),
        "sequence-parallel": tp > 1,
        "num-virtual-stages-per-pipeline-rank": vp if vp > 1 else None,
        "expert-model-parallel-size": recipe.fields.get("parallel.ep"),
        "expert-tensor-parallel-size": recipe.get("parallel.etp"),
        "account-for-embedding-in-pipeline-split": counts_ends,
        "account-for-loss-in-pipeline-split": counts_ends,
    }
