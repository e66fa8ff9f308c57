"""Tensor parallelism for the transformer, by cache-dit's plans."""

from typing import Any

from job_file import WorkerError
from torch.distributed.device_mesh import DeviceMesh


def split_weights(transformer: Any, family: str, mesh: DeviceMesh) -> None:
    try:
        from cache_dit.distributed.transformers.flux import FluxTensorParallelismPlanner
        from cache_dit.distributed.transformers.qwen_image import QwenImageTensorParallelismPlanner
    except ImportError as error:
        raise WorkerError(f"tensor parallelism needs cache-dit and einops: {error}") from error

    # The planners take our mesh. cache-dit's front door builds its own, which leaves no room for dp.
    if family == "flux":
        FluxTensorParallelismPlanner().parallelize_transformer(transformer, mesh)
        return
    QwenImageTensorParallelismPlanner().parallelize_transformer(transformer, mesh)
    for block in transformer.transformer_blocks:
        # cache-dit divides only `heads`, and diffusers takes a head's width from `inner_dim / heads`.
        block.attn.inner_dim = block.attn.heads * transformer.config.attention_head_dim
