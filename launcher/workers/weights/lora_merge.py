"""Under tp, only plain layers can be cut. So LoRAs are merged, and a file's FP8 is widened."""

from typing import Any

import torch
from torch import nn

from weights.fp8_file import Fp8Linear


def make_plain(module: nn.Module, dtype: torch.dtype | None = None) -> None:
    """Replace each such layer inside with a plain one that has weights of its own."""
    for name, child in list(module.named_children()):
        base = child.get_base_layer() if hasattr(child, "get_base_layer") else child  # type: ignore[operator]
        if isinstance(base, Fp8Linear):
            module.add_module(
                name, _merged(child, base, base.widened(torch.float32), dtype or base.compute_dtype)
            )
        elif base is child:
            make_plain(child, dtype)
        elif isinstance(base, nn.Linear) and (weight := base.weight).is_floating_point():
            module.add_module(name, _merged(child, base, weight, dtype or weight.dtype))


@torch.no_grad()
def _merged(layer: Any, base: nn.Linear, weight: torch.Tensor, dtype: torch.dtype) -> nn.Linear:
    """Summed in float32, so that several LoRAs are rounded only once. The layer is used up."""
    plain = nn.Linear(base.in_features, base.out_features, base.bias is not None, "meta")
    for name, tensor in (("weight", weight), ("bias", base.bias)):
        if tensor is not None:
            setattr(plain, name, nn.Parameter(tensor.to(torch.float32, copy=True), requires_grad=False))
    wrappers = []  # adapters of different kinds wrap one another
    while layer is not base:
        wrappers.append(layer)
        layer = layer.base_layer
    for wrapper in reversed(wrappers):
        wrapper.base_layer = plain
        wrapper.float().merge()
        del wrapper.base_layer
    return plain.to(dtype)
