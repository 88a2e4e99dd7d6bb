"""The output layer and the loss, a few tokens at a time, so that the logits never exist as a whole."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# 1 GiB in FP32.
LOGITS_AT_ONCE = 2**28
# Other types may scale or cap their logits after the output layer.
_PLAIN_HEADS = ("llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe")
_NO_TARGET = -100


def chunk_the_loss(model: Any, *, tokens: int, compiled: bool) -> None:
    """Changes how the model's own forward pass ends, so that DDP and FSDP work as before."""
    head = model.get_output_embeddings()
    chunks = (
        -(-tokens * head.out_features // LOGITS_AT_ONCE) if model.config.model_type in _PLAIN_HEADS else 1
    )
    if chunks == 1:
        return
    of_chunk = torch.compile(_summed_loss) if compiled else _summed_loss

    def loss(logits: Tensor, labels: Tensor, *arguments: Any, **keywords: Any) -> Any:
        # The head is passed over, so these "logits" are still its input.
        hidden, targets = logits.flatten(0, 1), functional.pad(labels[:, 1:], (0, 1), value=_NO_TARGET)
        return _ChunkedLoss.apply(hidden, head.weight, targets.flatten(), chunks, of_chunk)  # type: ignore[no-untyped-call]

    head.forward = lambda hidden: hidden
    model.loss_function = loss


def _summed_loss(hidden: Tensor, weight: Tensor, targets: Tensor) -> Tensor:
    logits = functional.linear(hidden, weight).float()
    return functional.cross_entropy(logits, targets, ignore_index=_NO_TARGET, reduction="sum")


class _ChunkedLoss(torch.autograd.Function):
    """Takes each chunk's gradients at once. Computing its logits again later would add FLOPs."""

    @staticmethod
    def forward(
        context: Any,
        hidden: Tensor,
        weight: Tensor,
        targets: Tensor,
        chunks: int,
        of_chunk: Callable[..., Tensor],
    ) -> Tensor:
        kind = hidden.device.type
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else weight.dtype
        count, total = (targets != _NO_TARGET).sum(), hidden.new_zeros((), dtype=torch.float32)
        cast_weight = weight.detach().to(dtype).requires_grad_()
        hidden_gradients, weight_gradient = [], torch.zeros_like(weight, dtype=torch.float32)
        for rows, wanted in zip(hidden.chunk(chunks), targets.chunk(chunks), strict=True):
            cast_rows = rows.detach().to(dtype).requires_grad_()
            with torch.enable_grad(), torch.autocast(kind, enabled=False):
                loss = of_chunk(cast_rows, cast_weight, wanted) / count
                of_rows, of_weight = torch.autograd.grad(loss, (cast_rows, cast_weight))
            hidden_gradients.append(of_rows)
            weight_gradient += of_weight
            total += loss
            del of_weight
        context.save_for_backward(torch.cat(hidden_gradients), weight_gradient)
        return total

    @staticmethod
    def backward(context: Any, *scales: Tensor) -> tuple[Tensor | None, ...]:
        of_hidden, of_weight = context.saved_tensors
        return of_hidden * scales[0], of_weight * scales[0], None, None, None
