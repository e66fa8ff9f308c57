"""The collectives that the splits use. Each sends one flat, contiguous buffer, as HCCL demands."""

import torch
from torch import Tensor
from torch.distributed import ProcessGroup

ops = torch.ops._c10d_functional


def all_gather(tensor: Tensor, group: ProcessGroup, dim: int = 0) -> Tensor:
    """The ranks' tensors, which have one shape, joined along `dim` in rank order."""
    if group.size() == 1:
        return tensor
    dim %= tensor.ndim
    gathered = ops.wait_tensor(ops.all_gather_into_tensor(_flat(tensor), group.size(), group.group_name))
    return gathered.view(group.size(), *tensor.shape).movedim(0, dim).flatten(dim, dim + 1)


def all_to_all(tensor: Tensor, group: ProcessGroup) -> Tensor:
    """Send `tensor[i]` to rank i, and put what rank i sends in its place."""
    if group.size() == 1:
        return tensor
    parts = [tensor.numel() // group.size()] * group.size()
    traded = ops.wait_tensor(ops.all_to_all_single(_flat(tensor), parts, parts, group.group_name))
    return traded.view(tensor.shape)


def all_sum(tensor: Tensor, group: ProcessGroup) -> Tensor:
    return ops.wait_tensor(ops.all_reduce(_flat(tensor), "sum", group.group_name)).view(tensor.shape)


def _flat(tensor: Tensor) -> Tensor:
    return tensor.contiguous().view(-1)
