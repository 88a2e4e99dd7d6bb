"""A Transformers model with random weights, ready to train on the device."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import nn
from transformers import CONFIG_MAPPING, AutoModelForCausalLM

from perfdocs.frameworks.builtin.device import Device
from perfdocs.frameworks.builtin.loss import chunk_the_loss
from perfdocs.frameworks.builtin.spec import RefusalError, Spec

_IGNORED_KEYS = ("torch_dtype", "dtype", "auto_map")
_YARN_ORIGINAL = "original_max_position_embeddings"
_YARN_KEYS = {"rope_type", "factor", _YARN_ORIGINAL, "beta_fast", "beta_slow", "attention_factor"}


def build_model(spec: Spec, device: torch.device, attention: str | None = None) -> Any:
    values = {key: value for key, value in spec.model.items() if key not in _IGNORED_KEYS}
    kind = values.pop("model_type", None)
    if kind not in CONFIG_MAPPING or values.get("quantization_config"):
        message = f"Transformers has no unquantised model of the type {kind!r}. Check the config.json."
        raise RefusalError(message)
    config = CONFIG_MAPPING[kind](**values)
    if spec.rope_scaling:
        _scale_rope(config, spec.rope_scaling)
    torch.manual_seed(spec.seed)
    # The grouped kernels for experts ignore autocast, and would run a BF16 recipe in FP32.
    choices = {"experts_implementation": "eager"} | ({"attn_implementation": attention} if attention else {})
    with device:
        return AutoModelForCausalLM.from_config(config, dtype=torch.float32, **choices)


def _scale_rope(config: Any, scaling: dict[str, Any]) -> None:
    rope = getattr(config, "rope_parameters", None)
    if scaling.get("rope_type") != "yarn" or scaling.keys() - _YARN_KEYS or not rope:
        keys = sorted(_YARN_KEYS)
        raise RefusalError(f"rope_scaling must be of type yarn, on a model with RoPE, with keys from {keys}.")
    original = scaling.get(_YARN_ORIGINAL, config.max_position_embeddings)
    kept = {key: value for key, value in rope.items() if key in ("rope_theta", "partial_rotary_factor")}
    config.rope_parameters = kept | scaling | {_YARN_ORIGINAL: original, "factor": float(scaling["factor"])}
    config.max_position_embeddings = int(original * scaling["factor"])


class Learner:
    """The model, its data-parallel wrapper and its optimizer. Weights and optimizer state stay in FP32."""

    def __init__(self, spec: Spec, device: Device) -> None:
        self.model = build_model(spec, device.torch)
        self._is_sharded = bool(spec.facts.get("parallel.fsdp"))
        tokens = spec.size("micro_batch_size") * spec.size("seq_length")
        if spec.precision == "fp8":
            from perfdocs.frameworks.builtin.fp8 import convert_to_fp8

            convert_to_fp8(self.model, emulate=not device.is_gpu, tokens=tokens)
        if spec.facts["task"] == "pretrain":
            chunk_the_loss(self.model, tokens=tokens, compiled=spec.compile)
        if spec.activation_checkpointing:
            self.model.gradient_checkpointing_enable({"use_reentrant": False})
        blocks = [one for one in self.model.modules() if type(one).__name__ in self.model._no_split_modules]
        for block in (blocks or [self.model]) if spec.compile else ():
            block.compile()
        self.forward = self._distributed(spec, device, blocks)
        self._optimizer = torch.optim.AdamW(self.model.parameters(), spec.learning_rate, fused=device.is_gpu)

    def _distributed(self, spec: Spec, device: Device, blocks: list[nn.Module]) -> Any:
        if device.world == 1:
            return self.model
        if not self._is_sharded:
            return nn.parallel.DistributedDataParallel(self.model, gradient_as_bucket_view=True)
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

        dtype = None if spec.precision == "fp32" else torch.bfloat16
        mesh = init_device_mesh(device.torch.type, (device.world,))
        for module in (*blocks, self.model):
            fully_shard(module, mesh=mesh, mp_policy=MixedPrecisionPolicy(dtype, torch.float32))
        return self.model

    def accumulating(self, batches: Sequence[Any]) -> Iterator[Any]:
        """Yields each micro batch. Under DDP, gradients are exchanged only after the last."""
        for index, batch in enumerate(batches, 1):
            can_wait = index < len(batches) and hasattr(self.forward, "no_sync")
            with self.forward.no_sync() if can_wait else nullcontext():
                yield batch

    def update(self) -> torch.Tensor:
        """Clips, steps, and returns the gradient norm."""
        norm: Any = nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return torch.as_tensor(norm.full_tensor() if self._is_sharded else norm)
