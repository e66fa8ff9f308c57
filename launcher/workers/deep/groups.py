"""Process groups with no other process: torch's fake back end, whose collectives return at once."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import torch
import torch.distributed as dist
from torch.testing._internal.distributed.fake_pg import FakeStore

from deep.guesses import guess
from deep.sealed import refusing


def pretend() -> None:
    """Call it before the engine is imported, which may take these functions by name."""
    start, new_group = dist.init_process_group, dist.new_group

    def start_fake(*args: object, world_size: int = 1, rank: int = 0, **kwargs: object) -> None:
        start("fake", store=FakeStore(), world_size=world_size, rank=rank)

    def new_fake_group(ranks: Any = None, *args: object, **kwargs: object) -> Any:
        return new_group(ranks, backend="fake")

    def gather_copies(gathered: list[object], value: object, *args: object, **kwargs: object) -> None:
        gathered[:] = [value] * len(gathered)

    dist.init_process_group, dist.new_group, dist.all_gather_object = (
        start_fake,
        new_fake_group,
        gather_copies,
    )
    dist.barrier = dist.broadcast_object_list = lambda *args, **kwargs: None
    dist.TCPStore.__init__ = refusing("a connection to another rank")
    with suppress(ImportError):
        from torch.distributed import _symmetric_memory

        _symmetric_memory.empty, _symmetric_memory.rendezvous = _own_memory, _Peers


def _own_memory(*size: Any, **options: Any) -> torch.Tensor:
    return torch.empty(*size, **options)


class _Peers:
    """The handle of a tensor in symmetric memory, which every rank of a group has mapped."""

    multicast_ptr = buffer_ptrs_dev = 0

    def __init__(self, tensor: torch.Tensor, group: Any) -> None:
        guess("it needs the memory of other ranks")
        if isinstance(group, str):
            group = dist.distributed_c10d._resolve_process_group(group)
        self.rank, self.world_size, self.buffer_ptrs = group.rank(), group.size(), [0] * group.size()

    def barrier(self, *args: object, **kwargs: object) -> None:
        pass

    def get_buffer(self, rank: int, shape: Any, dtype: torch.dtype, *args: object) -> torch.Tensor:
        return torch.empty(shape, dtype=dtype, device="meta")

    def __getattr__(self, name: str) -> Any:
        refusing("the memory of other ranks")()
