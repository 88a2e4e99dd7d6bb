"""Next-token training on generated text that has a pattern to learn."""

from collections.abc import Iterator
from typing import Any

import torch

from perfdocs.frameworks.builtin.device import Device
from perfdocs.frameworks.builtin.model import Learner
from perfdocs.frameworks.builtin.spec import Spec

_NOISE = 0.1


def generated_text(order: torch.Tensor, sequences: int, length: int) -> torch.Tensor:
    """Tokens in one fixed cyclic order from a random start, with a tenth replaced at random."""
    starts = torch.randint(len(order), (sequences, 1), device=order.device)
    tokens = order[(starts + torch.arange(length, device=order.device)) % len(order)]
    is_noise = torch.rand(tokens.shape, device=order.device) < _NOISE
    return torch.where(is_noise, torch.randint_like(tokens, len(order)), tokens)


def pretrain(spec: Spec, device: Device, learner: Learner) -> Iterator[dict[str, Any]]:
    order = torch.randperm(learner.model.get_input_embeddings().num_embeddings, device=device.torch)
    torch.manual_seed(spec.seed + 1 + device.rank)
    sequences, length = spec.size("global_batch_size") // device.world, spec.size("seq_length")
    for _ in range(spec.size("steps")):
        start = device.now()
        batches = generated_text(order, sequences, length).split(spec.size("micro_batch_size"))
        total = torch.zeros((), device=device.torch)
        for batch in learner.accumulating(batches):
            with device.autocast():
                loss = learner.forward(input_ids=batch, labels=batch, use_cache=False).loss / len(batches)
            loss.backward()
            total += loss.detach()
        norm = learner.update()
        seconds = device.now() - start
        yield {
            "step_time_s": seconds,
            "tokens_per_s_per_gpu": sequences * length / seconds,
            "loss": device.mean(total),
            "grad_norm": norm.item(),
        }
