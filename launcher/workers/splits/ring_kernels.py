"""Attention that also returns each query's log-sum-exp, which ring attention needs to merge its blocks.

Tensors are (batch, tokens, heads, width), and the log-sum-exp is (batch, tokens, heads).
"""

import torch
from torch import Tensor

aten = torch.ops.aten


def attend(query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> tuple[Tensor, Tensor]:
    kernel = {"cpu": on_cpu, "cuda": on_cuda, "npu": on_npu}[query.device.type]
    query, key, value = (tensor.transpose(1, 2) for tensor in (query, key, value))
    out, log_sum_exp = kernel(query, key, value, query.shape[-1] ** -0.5 if scale is None else scale)
    return out.transpose(1, 2), log_sum_exp.transpose(1, 2)


def on_cpu(query: Tensor, key: Tensor, value: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    return aten._scaled_dot_product_flash_attention_for_cpu(query, key, value, scale=scale)


def on_cuda(query: Tensor, key: Tensor, value: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    ampere_or_later = torch.cuda.get_device_capability(query.device)[0] >= 8
    if ampere_or_later and query.dtype != torch.float32:
        return aten._scaled_dot_product_flash_attention(query, key, value, scale=scale)[:2]
    if query.dtype == torch.bfloat16:  # No fused kernel takes it on older cards.
        return unfused(query, key, value, scale)
    out, log_sum_exp = aten._scaled_dot_product_efficient_attention(
        query, key, value, attn_bias=None, compute_log_sumexp=True, scale=scale
    )[:2]
    return out, log_sum_exp[..., : query.shape[2]]  # This kernel pads it to a multiple of 32.


def on_npu(query: Tensor, key: Tensor, value: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    import torch_npu

    if "310" in torch_npu.npu.get_device_name():  # The inference chips lack the fused operator.
        return unfused(query, key, value, scale)
    out, row_max, row_sum = torch_npu.npu_fusion_attention(
        query.contiguous(), key.contiguous(), value.contiguous(), query.shape[1], "BNSD", scale=scale
    )[:3]
    # Both statistics come as (batch, heads, tokens, 8), with the same number eight times.
    return out, row_max[..., 0] + row_sum[..., 0].log()


def unfused(query: Tensor, key: Tensor, value: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    scores = ((query * scale) @ key.transpose(-1, -2)).float()
    return scores.softmax(-1).to(value.dtype) @ value, scores.logsumexp(-1)
