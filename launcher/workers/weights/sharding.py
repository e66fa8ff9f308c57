"""Give each tp rank its share of the weights, one layer at a time, so that none holds a whole model."""

import re
from typing import Any

import torch
from job_file import Job, WorkerError
from pipelines import denoisers
from ranks import Ranks
from torch import nn

from weights.layers import Stored, can_cast, frozen, keep_reported_dtype, store
from weights.lora_merge import merged, needs_merging
from weights.offload import HOST, encoders, waits_on_host
from weights.quantisation import chosen_layers, quantise


def shard(pipeline: Any, job: Job, ranks: Ranks) -> None:
    if job.parallel.tp == 1:
        return
    from splits.layout import mesh_of
    from splits.tensor import can_split_encoder

    if job.quantization == "nf4" or (job.quantization and job.loras):
        raise WorkerError("tp cannot split nf4 weights, or quantised ones with a LoRA: use Ulysses or ring")
    mesh = mesh_of(job, ranks)["tp"]
    for model in denoisers(pipeline).values():
        if _is_packed(model):
            raise WorkerError("tp cannot split a checkpoint's quantised weights: use Ulysses or ring")
        _shard(model, mesh, job.quantization, ranks.device, HOST if waits_on_host(job) else ranks.device)
    if job.offload == "none":  # An offloaded encoder stays in its files, which the ranks share.
        for model in encoders(pipeline).values():
            if not _is_packed(model) and can_split_encoder(model, job.parallel.tp):
                _shard(model, mesh, None, ranks.device, ranks.device)


def _is_packed(model: Any) -> bool:
    return getattr(model, "hf_quantizer", None) is not None


@torch.no_grad()
def _shard(model: Any, mesh: Any, method: str | None, device: torch.device, home: torch.device) -> None:
    """The plan is applied to empty layers, which are then filled."""
    from splits.tensor import split_weights

    dtype, chosen = model.dtype, chosen_layers(model, method)
    wholes = {name: layer for name, layer in model.named_modules() if _is_linear(name, layer)}
    for name, layer in wholes.items():
        model.set_submodule(name, _emptied(layer, dtype))
    cuts = split_weights(model, mesh)
    for name in list(wholes):
        layer, share = wholes.pop(name), model.get_submodule(name)
        if method and chosen.pop(name, None) is not None:
            quantise(layer, method, device, device)  # while it is whole, as one process would
        weight, scale, bias, wanted = _tensors(layer, device)
        if cut := cuts.get(f"{name}.weight"):
            scale = None if scale is None else cut(scale.expand_as(weight))[:, :1].contiguous()
            weight = cut(weight)
        if weight.element_size() == 1:
            store(share, weight.to(home), wanted, None if scale is None else scale.to(home))
        else:
            share.weight = frozen(weight.to(home))
        if share.bias is not None:
            share.bias = frozen(cuts.get(f"{name}.bias", torch.clone)(bias).to(home))
    for layer in chosen.values():
        quantise(layer, str(method), device, home)
    keep_reported_dtype(model, dtype)


def _is_linear(name: str, layer: Any) -> bool:
    """Or a LoRA's wrapper of one, but nothing inside a wrapper."""
    return (isinstance(layer, nn.Linear) or needs_merging(layer)) and not re.search(
        r"\.(base_layer|lora_)", name
    )


def _emptied(layer: Any, dtype: torch.dtype) -> nn.Linear:
    base = layer.get_base_layer() if needs_merging(layer) else layer
    empty = nn.Linear(base.in_features, base.out_features, base.bias is not None, "meta", dtype)
    # diffusers notes on a layer which matrices it packs.
    vars(empty).update({name: value for name, value in vars(base).items() if name.startswith("_tp_")})
    return empty


def _tensors(layer: Any, device: torch.device) -> tuple[Any, Any, Any, torch.dtype]:
    """The whole weight, still narrow if it can be, its scale, the bias, and the format to compute in."""
    if isinstance(layer, Stored) and layer.is_narrow and can_cast(layer, device):
        return layer.stored, getattr(layer, "weight_scale", None), layer.bias, layer.compute_dtype
    if not needs_merging(layer):
        weight = layer.weight
        return weight, None, layer.bias, weight.dtype
    dtype = layer.get_base_layer().weight.dtype
    tensors = {name: tensor.to(dtype) for name, tensor in merged(layer).items()}
    return tensors["weight"], None, tensors.get("bias"), dtype
