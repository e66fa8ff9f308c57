"""Attention over tokens that several ranks share. Tensors are (batch, tokens, heads, width).

Ulysses trades each rank's tokens of all heads for all tokens of some heads. Ring gathers the keys and
values, and leaves the queries where they are. The model's own kernel then sees whole, unpadded keys, so
it needs nothing that it does not need in one process.
"""

from collections.abc import Callable

import torch
from job_file import RowError
from torch import Tensor

from splits.collectives import all_gather, all_to_all
from splits.shares import Shares

Kernel = Callable[[Tensor, Tensor, Tensor, Tensor | None], Tensor]


@torch.compiler.disable
def attend(
    kernel: Kernel, shares: Shares, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None
) -> Tensor:
    if key.shape[1] != shares.held:
        raise RowError(
            "with these inputs, attention has keys that Ulysses and ring cannot place: use dp or tp"
        )
    if mask is not None:
        mask = _mask_for_whole_keys(mask, shares)
    if key.shape[2] % shares.ulysses.size():  # Heads share keys, and there are too few to go round.
        key, value = (one.repeat_interleave(query.shape[2] // key.shape[2], dim=2) for one in (key, value))

    if query.shape == key.shape:
        traded = _trade_tokens_for_heads([query, key, value], shares)
        queries, pairs = traded[:, 0], traded[:, 1:]
    else:
        queries = _trade_tokens_for_heads([query], shares)[:, 0]
        pairs = _trade_tokens_for_heads([key, value], shares)
    pairs = all_gather(pairs, shares.ring)
    if mask is not None or len(pairs) > sum(shares.joined):  # Otherwise the order of the keys has no effect.
        pairs = pairs.index_select(0, shares.places(pairs.device))

    out = kernel(queries.transpose(0, 1), pairs[:, 0].transpose(0, 1), pairs[:, 1].transpose(0, 1), mask)
    out = all_to_all(out.transpose(0, 1).unflatten(0, (shares.ulysses.size(), -1)), shares.ulysses)
    return out.permute(2, 1, 0, 3, 4).flatten(2, 3).contiguous()


def _trade_tokens_for_heads(tensors: list[Tensor], shares: Shares) -> Tensor:
    """One copy and one collective for them all. The result is (tokens, tensor, batch, heads, width)."""
    by_rank = [one.unflatten(2, (shares.ulysses.size(), -1)).permute(2, 1, 0, 3, 4) for one in tensors]
    return all_to_all(torch.stack(by_rank, dim=2), shares.ulysses).flatten(0, 1)


def _mask_for_whole_keys(mask: Tensor, shares: Shares) -> Tensor:
    """The model may have made it for the whole sequence, or for this rank's share."""
    whole, rows = sum(shares.joined), mask.shape[-2] if mask.ndim > 2 else 1
    if mask.shape[-1] == whole and rows == whole:
        own = shares.origins(mask.device).view(shares.ring.size(), -1)[shares.ring_rank]
        mask = mask.index_select(-2, own)
    elif mask.shape[-1] == shares.held and rows == 1:
        mask = shares.gather(mask, -1).index_select(-1, shares.places(mask.device))
    elif mask.shape[-1] != whole or rows != 1:
        raise RowError("these inputs give an attention mask that Ulysses and ring cannot split: use dp or tp")
    if mask.ndim == 4 and mask.shape[1] > 1:
        mask = mask.chunk(shares.ulysses.size(), dim=1)[shares.ulysses_rank]
    return mask
