"""Puts the exchange of tokens before whichever attention kernel a layer calls.

A layer calls either diffusers' dispatcher or torch's own function. Both are wrapped, and both do as they
did except inside a layer that `exchange_in` has marked.
"""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from diffusers.models.attention_dispatch import _AttentionBackendRegistry
from job_file import RowError, WorkerError
from torch import Tensor

from splits.exchange import attend
from splits.shares import Shares

_layer = SimpleNamespace(shares=None)  # set from a marked layer's start until it calls its kernel


def check_kernel() -> None:
    backend, _kernel = _AttentionBackendRegistry.get_active_backend()
    if not _AttentionBackendRegistry._is_context_parallel_available(backend):
        raise WorkerError(
            f"DIFFUSERS_ATTN_BACKEND={backend.value} cannot exchange tokens for Ulysses or ring: "
            "unset it on this node, or set it to native"
        )


def exchange_in(layer: torch.nn.Module, shares: Shares) -> None:
    _wrap_kernels()

    def begin(_module: Any, _args: Any) -> None:
        _layer.shares = shares if shares.apart else None

    def end(_module: Any, _args: Any, output: Any) -> None:
        missed, _layer.shares = _layer.shares, None
        if missed is not None and output is not None:  # None where the layer raised
            raise RowError("an attention layer ran a kernel that Ulysses and ring cannot reach: use dp or tp")

    layer.register_forward_pre_hook(begin)
    layer.register_forward_hook(end, always_call=True)


@functools.cache
def _wrap_kernels() -> None:
    kernels = _AttentionBackendRegistry._backends
    kernels.update({name: _exchanging(kernel, heads_dim=2) for name, kernel in kernels.items()})
    functions: Any = torch.nn.functional
    functions.scaled_dot_product_attention = _exchanging(functions.scaled_dot_product_attention, heads_dim=1)


def _exchanging(kernel: Callable[..., Tensor], heads_dim: int) -> Callable[..., Tensor]:
    def swap(tensor: Tensor) -> Tensor:
        return tensor.transpose(heads_dim, 2)

    def call(query: Tensor, key: Tensor, value: Tensor, *args: Any, **options: Any) -> Tensor:
        if (shares := _layer.shares) is None:
            return kernel(query, key, value, *args, **options)
        _layer.shares = None

        def run(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
            masked = options if mask is None else options | {"attn_mask": mask}
            return swap(kernel(swap(query), swap(key), swap(value), *args, **masked))

        return swap(attend(run, shares, swap(query), swap(key), swap(value), options.get("attn_mask")))

    return call
