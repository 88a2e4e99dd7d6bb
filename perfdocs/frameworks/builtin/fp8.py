"""FP8 matrix products by torchao, in every linear layer and expert but the output head and routers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torchao.float8 import Float8LinearConfig, convert_to_float8_training
from torchao.float8.float8_linear import Float8Linear, matmul_with_hp_or_float8_args

from perfdocs.frameworks.builtin.spec import RefusalError

_ALIGNMENT = 16


def convert_to_fp8(model: Any, *, emulate: bool, tokens: int) -> None:
    """A CPU has no FP8 units, so there the same rounding is emulated."""
    head = model.get_output_embeddings()
    candidates = (module for name, module in model.named_modules() if not name.endswith(("gate", "router")))
    linears = [module for module in candidates if isinstance(module, nn.Linear) and module is not head]
    experts = [module for name, module in model.named_modules() if name.endswith(".experts")]
    weights = [*(one.weight for one in linears), *(weight for one in experts for weight in one.parameters())]
    sizes = [tokens, *(size for weight in weights if weight.dim() > 1 for size in weight.shape[-2:])]
    if not linears or any(size % _ALIGNMENT for size in sizes):
        message = "FP8 needs linear layers whose widths, like a micro batch's tokens, are multiples of 16."
        raise RefusalError(message)
    config = Float8LinearConfig(emulate=emulate)
    convert_to_float8_training(model, config=config, module_filter_fn=lambda module, name: module in linears)
    template = next(module for module in model.modules() if isinstance(module, Float8Linear))
    for module in experts:
        if not isinstance(module, nn.ModuleList):
            module.forward = _with_fp8_products(module.forward, template)


def _with_fp8_products(forward: Callable[..., Any], template: Any) -> Callable[..., Any]:
    """Transformers keeps all experts in one tensor, which torchao's module swap does not see."""

    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        with _Fp8Products(template) as mode:
            output = forward(*arguments, **keywords)
        if not mode.products:
            raise RefusalError("This model's experts cannot be run in FP8. Use bf16.")
        return output

    return torch.compiler.disable(wrapped)  # type: ignore[no-any-return]


class _Fp8Products(TorchFunctionMode):
    def __init__(self, template: Any) -> None:
        super().__init__()
        self._template = template
        self.products = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not nn.functional.linear or len(args) != 2 or kwargs:
            return func(*args, **(kwargs or {}))
        self.products += 1
        rows, weight = args
        # An expert gets any number of tokens.
        padded = nn.functional.pad(rows.bfloat16(), (0, 0, 0, -len(rows) % _ALIGNMENT))
        configs = (self._template.linear_mm_config, self._template.config)
        return matmul_with_hp_or_float8_args.apply(padded, weight.t(), *configs)[: len(rows)]
