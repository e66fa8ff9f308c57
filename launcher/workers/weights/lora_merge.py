"""tp can cut only plain layers, so under it the LoRAs are merged into the weights."""

from typing import Any

import torch
from torch import Tensor, nn


def needs_merging(layer: Any) -> bool:
    return hasattr(layer, "get_base_layer") and isinstance(layer.get_base_layer(), nn.Linear)


@torch.no_grad()
def merged(layer: Any) -> dict[str, Tensor]:
    """Its weight and bias, summed in float32 so that they are rounded only once. The layer is used up."""
    base = layer.get_base_layer()
    plain = nn.Linear(base.in_features, base.out_features, base.bias is not None, "meta")
    for name, tensor in (("weight", base.weight), ("bias", base.bias)):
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
    return {name: tensor.data for name, tensor in plain.named_parameters()}
