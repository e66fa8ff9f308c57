"""`engine.quantization`: weights take 8 or 4 bits in memory, and each layer computes in the run's format."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import torch
from diffusers.hooks.layerwise_casting import DEFAULT_SKIP_MODULES_PATTERN
from job_file import WorkerError
from torch import Tensor, nn

from weights.layers import KINDS, NF4_GROUP, Stored, frozen, store

Packed = tuple[Tensor, Tensor | None]  # the numbers, and their scales


def _fp8(weight: Tensor) -> Packed:
    most = torch.finfo(torch.float8_e4m3fn).max
    return weight.clamp(-most, most).to(torch.float8_e4m3fn), None


def _int8(weight: Tensor) -> Packed:
    """With a scale for each output."""
    largest = weight.abs().amax(tuple(range(1, weight.ndim)), keepdim=True)
    scale = (largest / 127).clamp(min=torch.finfo(weight.dtype).tiny)
    return (weight.float() / scale).round().clamp(-127, 127).to(torch.int8), scale


def _nf4(weight: Tensor) -> Packed:
    try:
        from bitsandbytes.functional import quantize_4bit
    except ImportError as error:
        raise WorkerError(f"engine.quantization=nf4 needs bitsandbytes: {error}") from error
    data, state = quantize_4bit(weight, blocksize=NF4_GROUP, quant_type="nf4")
    return data, state.absmax


METHODS: dict[str, Callable[[Tensor], Packed]] = {"fp8": _fp8, "int8": _int8, "nf4": _nf4}


def chosen_layers(model: Any, method: str | None) -> dict[str, Any]:
    """Those that diffusers' layerwise casting takes: it spares what precision matters most to."""
    if method is None:
        return {}
    if method not in METHODS:
        raise WorkerError(f"there is no quantisation {method!r}: choose from {', '.join(METHODS)}")
    if getattr(model, "is_quantized", False):
        raise WorkerError(f"{type(model).__name__} is already quantised: leave engine.quantization out")
    own = (*(model._keep_in_fp32_modules or ()), *(model._skip_layerwise_casting_patterns or ()))
    spared = re.compile("|".join((*DEFAULT_SKIP_MODULES_PATTERN, *own, "lora_")))

    def walk(module: nn.Module, prefix: str) -> Iterator[tuple[str, Any]]:
        for name, child in module.named_children():
            if not spared.search(prefix + name):
                if isinstance(child, KINDS):
                    yield prefix + name, child
                yield from walk(child, f"{prefix}{name}.")

    return {name: layer for name, layer in walk(model, "") if _is_wider(layer, method)}


def _is_wider(layer: Any, method: str) -> bool:
    weight = layer.stored if isinstance(layer, Stored) else layer.weight
    if method == "nf4":
        return weight.is_floating_point() and weight.ndim == 2
    return weight.element_size() > 1


@torch.no_grad()
def quantise(layer: Any, method: str, device: torch.device, home: torch.device) -> None:
    """`device` does the work, and the weight then stays on `home`."""
    weight = layer.weight.to(device)
    data, scale = METHODS[method](weight)
    store(layer, data.to(home), weight.dtype, None if scale is None else scale.to(home))
    if layer.bias is not None and method == "fp8":
        # As layerwise casting leaves it, so that fp8 gives the picture that it gives in diffusers.
        layer.bias = frozen(_fp8(layer.bias)[0].to(weight.dtype))
