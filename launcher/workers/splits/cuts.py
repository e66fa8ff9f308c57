"""One rank's part of a layer under tp: which slice of its weights it keeps, and how it joins the others."""

from dataclasses import dataclass
from typing import Any

import torch
from job_file import WorkerError
from torch import Tensor, nn
from torch.distributed import ProcessGroup

from splits.collectives import all_gather, all_sum


@dataclass(frozen=True)
class Cut:
    """Takes a rank's share from a whole tensor, which it leaves as it is."""

    dim: int | None  # None for a bias that is added once: the first rank has it, and the others zeros
    parts: tuple[int, ...]  # the widths of the matrices that are packed into one, each shared on its own
    rank: int
    ranks: int

    def __call__(self, whole: Tensor) -> Tensor:
        if self.dim is None:
            return torch.zeros_like(whole) if self.rank else whole.clone()
        parts = whole.split(list(self.parts), self.dim)
        return torch.cat([part.chunk(self.ranks, self.dim)[self.rank] for part in parts], self.dim)


def cut_outputs(layer: Any, parts: tuple[int, ...], group: ProcessGroup, gather: bool) -> dict[str, Cut]:
    """Each rank computes some of the layer's outputs."""
    cut = _even_cut(1 if isinstance(layer, nn.Embedding) else 0, parts, group)
    if isinstance(layer, nn.Linear):
        layer.out_features //= group.size()
    if gather:
        layer.register_forward_hook(lambda _layer, _args, output: all_gather(output, group, -1))
    return {"weight": cut, "bias": cut}


def cut_inputs(layer: Any, parts: tuple[int, ...], group: ProcessGroup, whole_input: bool) -> dict[str, Cut]:
    """Each rank takes some of the layer's inputs, and their outputs are summed."""
    cut = _even_cut(1, parts, group)
    layer.in_features //= group.size()
    if whole_input:
        layer.register_forward_pre_hook(lambda _layer, args: args[0].chunk(cut.ranks, -1)[cut.rank])
    layer.register_forward_hook(lambda _layer, _args, output: all_sum(output, group))
    return {"weight": cut, "bias": Cut(None, (), cut.rank, cut.ranks)}


def _even_cut(dim: int, parts: tuple[int, ...], group: ProcessGroup) -> Cut:
    if uneven := [width for width in parts if width % group.size()]:
        raise WorkerError(f"tp {group.size()} does not divide a layer that is {uneven[0]} wide")
    return Cut(dim, parts, group.rank(), group.size())


class SharedRMSNorm(nn.Module):
    """An RMS norm across all heads, of which each rank has some."""

    def __init__(self, whole: Any, group: ProcessGroup) -> None:
        super().__init__()
        self.weight, self.eps, self.group = whole.weight, whole.eps, group

    def forward(self, share: Tensor) -> Tensor:
        exact = share.float()
        mean_square = all_sum(exact.square().mean(-1, keepdim=True), self.group) / self.group.size()
        return (exact * torch.rsqrt(mean_square + self.eps) * self.weight.float()).to(share.dtype)

    def cuts(self) -> dict[str, Cut]:
        return {"weight": _even_cut(0, (len(self.weight),), self.group)}
