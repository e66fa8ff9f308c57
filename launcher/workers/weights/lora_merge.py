"""Under tp, only plain layers can be cut. So LoRAs are merged, and a file's FP8 is widened."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from weights.fp8_file import Fp8Linear


@contextmanager
def merging(model: Any) -> Iterator[None]:
    """Inside, such layers are plain and empty. Each then gets its share, by the `cuts` left on the model.

    Only one whole tensor is in memory at a time.
    """
    layers = {
        name: layer
        for name, layer in model.named_modules()
        if not name.endswith(".base_layer") and _needs_merging(layer)
    }
    for name, layer in layers.items():
        base = _base(layer)
        dtype = base.compute_dtype if isinstance(base, Fp8Linear) else base.weight.dtype
        plain = nn.Linear(base.in_features, base.out_features, base.bias is not None, "meta", dtype)
        model.set_submodule(name, plain)
    yield
    for name in list(layers):
        plain = model.get_submodule(name)
        for kind, whole in _merged(layers.pop(name)).items():
            if (empty := getattr(plain, kind)) is not None:
                cut = model.cuts.get(f"{name}.{kind}", lambda tensor: tensor)
                setattr(plain, kind, nn.Parameter(cut(whole).to(empty.dtype), requires_grad=False))


def _base(layer: Any) -> Any:
    return layer.get_base_layer() if hasattr(layer, "get_base_layer") else layer


def _needs_merging(layer: nn.Module) -> bool:
    base = _base(layer)
    is_plain = isinstance(base, nn.Linear) and base.weight.is_floating_point()
    return isinstance(base, Fp8Linear) or (is_plain and base is not layer)


@torch.no_grad()
def _merged(layer: Any) -> dict[str, Tensor]:
    """Summed in float32, so that several LoRAs are rounded only once. The layer is used up."""
    base = _base(layer)
    weight = base.widened(torch.float32) if isinstance(base, Fp8Linear) else base.weight
    for kind, tensor in (("weight", weight), ("bias", base.bias)):
        if tensor is not None:
            setattr(base, kind, nn.Parameter(tensor.to(torch.float32, copy=True), requires_grad=False))
    layer.float()
    while layer is not base:  # adapters of different kinds wrap one another
        layer.merge()
        layer = layer.base_layer
    return {kind: tensor.data for kind, tensor in base.named_parameters()}
