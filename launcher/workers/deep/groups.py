"""Process groups with no other process: torch's fake back end, whose collectives return at once."""

from __future__ import annotations

from typing import Any

import torch.distributed as dist
from torch.testing._internal.distributed.fake_pg import FakeStore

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
