"""Diffusers' context parallelism, extended to any length and to ring attention on every platform.

This is the only file that uses private names of diffusers.

Diffusers splits the text and the image evenly, or not at all. So each is padded to a multiple of the
ranks, and the padding is taken out of the keys just before each attention kernel, and out of the result.
The collectives keep equal sizes, and the kernels need no mask.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import diffusers
import torch
import torch.distributed as dist
from diffusers.hooks import context_parallel
from diffusers.models import attention_dispatch
from job_file import WorkerError
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh

from splits import ring_kernels

Kernel = Callable[..., Any]

SUPPORTED_RELEASE = "0.43."
# A finite stand-in for the logarithm of zero, which would turn into NaN when blocks are merged.
NO_WEIGHT = -1e30


@dataclass
class PaddedConfig(diffusers.ContextParallelConfig):
    """Also knows the true lengths in the forward pass that is under way."""

    text_tokens: int = 0
    image_tokens: int = 0


def check_can_split() -> None:
    if not diffusers.__version__.startswith(SUPPORTED_RELEASE):
        raise WorkerError(
            f"Ulysses and ring need diffusers {SUPPORTED_RELEASE}x, not {diffusers.__version__}"
        )
    registry = attention_dispatch._AttentionBackendRegistry
    backend, _kernel = registry.get_active_backend()
    if not registry._is_context_parallel_available(backend):
        raise WorkerError(
            f"DIFFUSERS_ATTN_BACKEND={backend.value} cannot exchange tokens for Ulysses or ring, so the "
            "picture would be wrong: unset it on this node, or set it to native"
        )


def split_sequence(transformer: Any, mesh: DeviceMesh, device: torch.device) -> None:
    """Spread the transformer's tokens over the mesh's `ring` and `ulysses` dimensions."""
    extend_diffusers()
    config = PaddedConfig(ring_degree=mesh["ring"].size(), ulysses_degree=mesh["ulysses"].size())
    # `enable_parallelism` does the same, but only on torch's default accelerator, and never on a CPU.
    parallel = diffusers.ParallelConfig(context_parallel_config=config)
    parallel.setup(dist.get_rank(), dist.get_world_size(), device, mesh=mesh)
    for processor in transformer.attn_processors.values():
        processor._parallel_config = parallel
    context_parallel.apply_context_parallel(transformer, config, transformer._cp_plan)

    def note_lengths(_module: Any, _args: Any, inputs: dict[str, Tensor]) -> None:
        config.text_tokens = inputs["encoder_hidden_states"].shape[1]
        config.image_tokens = inputs["hidden_states"].shape[1]

    transformer.register_forward_pre_hook(note_lengths, with_kwargs=True)
    transformer.proj_out.register_forward_hook(lambda _module, _args, out: out[:, : config.image_tokens])


@functools.cache
def extend_diffusers() -> None:
    sharder: Any = context_parallel.EquipartitionSharder
    shard_evenly = sharder.shard
    sharder.shard = lambda tensor, dim, mesh: shard_evenly(pad(tensor, dim, mesh.size()), dim, mesh)

    exchange = attention_dispatch._templated_context_parallel_attention
    kernels_without_lse = (
        attention_dispatch._native_attention_forward_op,
        attention_dispatch._npu_attention_forward_op,
    )

    def attend(*args: Any, forward_op: Kernel, backward_op: Kernel, _parallel_config: Any) -> Tensor:
        config = _parallel_config.context_parallel_config
        if config.ring_degree > 1 and forward_op in kernels_without_lse:
            forward_op = ring_kernel
        forward_op = without_padding(forward_op, config)
        return exchange(
            *args, forward_op=forward_op, backward_op=backward_op, _parallel_config=_parallel_config
        )

    attention_dispatch._templated_context_parallel_attention = attend


def pad(tensor: Tensor, dim: int, multiple: int) -> Tensor:
    missing = -tensor.shape[dim] % multiple
    return torch.cat([tensor, *[tensor.narrow(dim, 0, 1)] * missing], dim) if missing else tensor


def ring_kernel(
    _ctx: Any, query: Tensor, key: Tensor, value: Tensor, *options: Any, **_unused: Any
) -> tuple[Tensor, Tensor]:
    _mask, _dropout, _causal, scale, _gqa, _return_lse = options
    return ring_kernels.attend(query, key, value, scale)


def without_padding(kernel: Kernel, config: PaddedConfig) -> Kernel:
    """Wrap the kernel for one attention layer, which calls it once for each block of the ring."""
    ring, ulysses = config.mesh_shape
    # Diffusers starts with this rank's own block and goes up.
    blocks = ((config._ring_local_rank + turn) % ring for turn in range(ring))

    def attend(
        ctx: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if mask is not None:
            raise WorkerError("Ulysses and ring cannot take an attention mask")
        real = real_tokens(config.text_tokens, config.image_tokens, ring, ulysses, key.device)[next(blocks)]
        if len(real) == 0:
            return torch.zeros_like(query), query.new_full(query.shape[:3], NO_WEIGHT, dtype=torch.float32)
        if len(real) < key.shape[1]:
            key, value = key.index_select(1, real), value.index_select(1, real)
        return kernel(ctx, query, key, value, None, *args, **kwargs)

    return attend


@functools.lru_cache(maxsize=8)
def real_tokens(text: int, image: int, ring: int, ulysses: int, device: torch.device) -> list[Tensor]:
    """For each block of the ring, the positions that are not padding.

    A rank holds its share of the text, then its share of the image. A block joins `ulysses` such ranks.
    """
    ranks = ring * ulysses
    shares = [(torch.arange(length + -length % ranks) < length).view(ranks, -1) for length in (text, image)]
    return [block.nonzero().flatten().to(device) for block in torch.cat(shares, dim=1).view(ring, -1)]
