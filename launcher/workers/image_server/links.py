"""How rank 0 and the other ranks talk. It is all on the host, so an idle device has nothing in flight."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

import torch
import torch.distributed as dist
from job_file import WorkerError

HOST = torch.device("cpu")


@dataclass(frozen=True)
class LocalLink:
    """Between two threads of rank 0."""

    inbox: SimpleQueue[Any] = field(default_factory=SimpleQueue)
    outbox: SimpleQueue[Any] = field(default_factory=SimpleQueue)

    @property
    def other_end(self) -> "LocalLink":
        return LocalLink(self.outbox, self.inbox)

    def send(self, message: Any) -> None:
        self.outbox.put(message)

    def receive(self) -> Any:
        return self.inbox.get()


@dataclass(frozen=True)
class GlooLink:
    """gloo sleeps while it waits, where NCCL and HCCL would spin. It also tells when the peer has died."""

    group: Any
    peer: int

    def send(self, message: Any) -> None:
        with self._naming_the_peer():
            dist.send_object_list([message], self.peer, self.group, HOST)

    def receive(self) -> Any:
        messages = [None]
        with self._naming_the_peer():
            dist.recv_object_list(messages, self.peer, self.group, HOST)
        return messages[0]

    @contextmanager
    def _naming_the_peer(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise WorkerError(f"rank {self.peer} has gone: {error}") from error
