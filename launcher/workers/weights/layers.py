"""Layers that keep their weight as it is stored, and make the one to compute with at each use."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

KINDS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)
FP8 = (torch.float8_e4m3fn, torch.float8_e5m2)
NF4_GROUP = 64  # weights that share a scale


class Stored:
    """Mixed into a layer's class. diffusers' casting hook would replace the mapped tensor at every pass."""

    _parameters: dict[str, Any]
    bias: Tensor | None
    compute_dtype: torch.dtype
    weight_shape: torch.Size
    plain_class: type

    @property
    def stored(self) -> Tensor:
        return self._parameters["weight"]

    @property
    def is_narrow(self) -> bool:
        """Whether it is stored so to save memory, and is not just waiting for a cast."""
        return self.stored.element_size() == 1

    @property
    def weight(self) -> Tensor:
        scale = self._parameters.get("weight_scale")
        if self.stored.dtype == torch.uint8:
            from bitsandbytes.functional import QuantState, dequantize_4bit

            state = QuantState(scale, self.weight_shape, None, NF4_GROUP, "nf4", self.compute_dtype)
            return dequantize_4bit(self.stored, state)
        weight = self.stored.to(self.compute_dtype)
        return weight if scale is None else weight * scale


@cache
def _stored_class(plain: type) -> type:
    return type(plain.__name__, (Stored, plain), {"plain_class": plain})


def frozen(tensor: Tensor) -> nn.Parameter:
    return tensor if isinstance(tensor, nn.Parameter) else nn.Parameter(tensor, requires_grad=False)


def store(layer: Any, data: Tensor, dtype: torch.dtype, scale: Tensor | None = None) -> None:
    if not isinstance(layer, Stored):
        layer.weight_shape = layer.weight.shape
        layer.__class__ = _stored_class(layer.__class__)
    layer.compute_dtype = dtype
    layer._parameters["weight"] = frozen(data)
    if scale is not None:
        layer._parameters["weight_scale"] = frozen(scale)


def widen(layer: Any, device: torch.device | None = None) -> None:
    """Make it a plain layer again."""
    weight = layer.weight.to(device)
    layer.__class__ = layer.plain_class
    layer._parameters.pop("weight_scale", None)
    layer._parameters["weight"] = frozen(weight)


def can_cast(layer: Stored, device: torch.device) -> bool:
    """Ascend's chips have no FP8, and the older ones no bfloat16."""
    lacking = (*FP8, *[torch.bfloat16] * (layer.compute_dtype == torch.float16))
    return device.type != "npu" or layer.stored.dtype not in lacking


def stored_layers(model: nn.Module) -> list[Any]:
    return [layer for layer in model.modules() if isinstance(layer, Stored)]


def blocks_of(module: nn.Module) -> Iterator[nn.Module]:
    """The members of its outermost lists."""
    for child in module.children():
        if isinstance(module, nn.ModuleList) and not isinstance(child, nn.ModuleList):
            yield child
        else:
            yield from blocks_of(child)


def keep_reported_dtype(model: Any, dtype: torch.dtype) -> None:
    """Models and pipelines read the format to compute in from the first weight, or one outside the blocks."""
    inside = {layer for block in blocks_of(model) for layer in block.modules()}
    for layer in stored_layers(model):
        if layer not in inside:
            widen(layer)
    for layer in stored_layers(model):
        if model.dtype == dtype:
            break
        widen(layer)
