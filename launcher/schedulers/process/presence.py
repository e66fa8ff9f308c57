"""The nodes of a server tell each other that they are still there.

vLLM does not notice a machine that went silent, nor a dp replica that gets no requests, and its /health
stays 200. The beats are datagrams to the rendezvous port's number, which the engine uses only for TCP.
A node that was never heard, as behind a firewall, is never missed.
"""

import os
import select
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

from launcher.core.plan import Process
from launcher.schedulers import LOG_FILE
from launcher.schedulers.placed import rendezvous_port
from launcher.schedulers.process.grace import head_start
from launcher.schedulers.process.job import LocalJob

BEAT_SECONDS = 1.0
# Missed beats. Loading weights can stall a whole machine for a while.
WHILE_SERVING, WHILE_STARTING = 5, 60
HERE, LEAVING = b"here", b"leaving"


class Presence:
    """Node 0 hears every other node, and they hear node 0."""

    def __init__(self, rank: int, head: tuple[str, int]) -> None:
        self.rank = rank
        self.peers = {0: head} if rank else {}
        # Counted in our own beats, so that a stall here is not taken for silence there.
        self.missed: dict[int, int] = {}
        self.left: list[int] = []
        self.closing = False
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        with suppress(OSError):  # the engine will say what is wrong with this address
            self.socket.connect(head) if rank else self.socket.bind(head)
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def absent(self, patience: int) -> str | None:
        if self.left:
            return f"node {self.left[0]} has stopped"
        silent = [node for node, missed in dict(self.missed).items() if missed > patience]
        return f"node {silent[0]} has been silent for {patience * BEAT_SECONDS:g} s" if silent else None

    def outlast_the_head(self, seconds: float, hurried: threading.Event) -> None:
        """Tell node 0 that this node is leaving, and stay while it drains: its requests need our workers."""
        deadline = time.monotonic() + seconds
        while self.rank and self.missed and not self.absent(WHILE_SERVING) and time.monotonic() < deadline:
            self._say(LEAVING)
            if hurried.wait(BEAT_SECONDS / 5):
                return

    def close(self) -> None:
        if not self.closing:
            self.closing = True
            self._say(LEAVING)
            self.thread.join()
            self.socket.close()

    def _run(self) -> None:
        while not self.closing:
            self._say(HERE)
            self.missed = {node: missed + 1 for node, missed in self.missed.items()}
            next_beat = time.monotonic() + BEAT_SECONDS
            while (left := next_beat - time.monotonic()) > 0 and not self.closing:
                if select.select([self.socket], [], [], min(left, 0.2))[0]:
                    self._hear()

    def _say(self, word: bytes) -> None:
        for address in list(self.peers.values()):
            with suppress(OSError):
                self.socket.sendto(b"launch %d %b" % (self.rank, word), address)

    def _hear(self) -> None:
        with suppress(OSError, ValueError):
            datagram, address = self.socket.recvfrom(64, socket.MSG_DONTWAIT)
            mark, number, word = datagram.split()
            node = int(number)
            if mark == b"launch" and word == HERE and 0 <= node < 4096:
                self.peers[node], self.missed[node] = address, 0
            elif word == LEAVING and node in self.missed.keys() - self.left and self.peers[node] == address:
                self.left.append(node)


class ServerNode(LocalJob):
    """One node of a server. It fails when another node is lost."""

    def __init__(
        self, process: Process, head: str, folder: Path, grace: float, output: int | None = None
    ) -> None:
        super().__init__(process, folder, grace, output)
        self.log, self.output, self.patience = folder / LOG_FILE, output, WHILE_STARTING
        self.presence = Presence(process.node, (head, int(rendezvous_port(process.argv) or 0)))
        self.failure: str | None = None
        self.hurried = threading.Event()

    def poll(self) -> int | None:
        if (code := super().poll()) is not None:
            return code
        if self.failure is None and (absent := self.presence.absent(self.patience)):
            self.failure = absent
            with self.log.open("ab") as log:
                os.write(self.output or log.fileno(), f"launch: error: {absent}\n".encode())
        return 1 if self.failure else None

    def lost(self, ready: bool) -> str | None:
        if ready:
            self.patience = WHILE_SERVING
        return super().lost(ready)

    def hurry(self) -> None:
        self.hurried.set()
        super().hurry()

    def stop(self) -> None:
        """The other nodes stop when they hear that this one has, so node 0 drains before it says so."""
        if self.presence.rank and self.guardian.poll() is None:
            self.presence.outlast_the_head(head_start(self.grace), self.hurried)
            self.hurry()
        super().stop()
        self.presence.close()
