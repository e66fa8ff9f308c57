"""What only the engine's own machine can see. The guardian passes it on through the log."""

import os
import re
import socket
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import pairwise

from launcher.facts.sockets import LISTENING, claim_port, sockets_on
from launcher.schedulers import LOG_FILE
from launcher.schedulers.process.relay import announce
from launcher.schedulers.process.tree import Task, descendants

BUSY_BYTES = 2**16  # between two looks
CLAIM_TRIES, CLAIM_SECONDS = 5, 0.2  # another launch's check holds the port for a moment
# Finding the tree means reading every process of the machine, so it is done less often as time goes by.
YOUNG_SECONDS, SLOWEST_SECONDS = 60, 10.0
# The titles that vLLM and vLLM-Omni give the processes that must outlive every request.
ENGINE_TITLE = re.compile(r"(VLLM|vLLM-Omni)::\w*(EngineCore|Worker)")


class PortTaken(Exception):
    pass


class WorkerLost(Exception):
    pass


class Lookout:
    def __init__(self, argv: Sequence[str]) -> None:
        self.port = port_of(argv)
        self.workers: dict[Task, str] = {}
        self.moved: dict[Task, int] = {}
        self.began = self.next_count = time.monotonic()

    def look(self) -> None:
        opened = self.port is not None and self.port.has_just_opened()
        if opened or time.monotonic() >= self.next_count:
            tree = descendants()
            self._note_traffic(tree)
            self._note_workers(tree)
            settled = (self.port and self.port.is_open) or time.monotonic() - self.began > YOUNG_SECONDS
            self.next_count = time.monotonic() + (SLOWEST_SECONDS if settled else 0)
        for task, title in self.workers.items():
            if not task.is_alive:
                raise WorkerLost(f"{title} (pid {task.pid})")

    def _note_traffic(self, tree: Collection[Task]) -> None:
        """A download or a compiler can work for long without a word. The log's time then shows that."""
        before, self.moved = self.moved, {task: task.bytes_moved for task in tree}
        if sum(moved - before.get(task, 0) for task, moved in self.moved.items()) > BUSY_BYTES:
            with suppress(OSError):
                os.utime(LOG_FILE)

    def _note_workers(self, tree: dict[Task, int]) -> None:
        """A fork carries its parent's title and may end at any time, so it does not count."""
        titles = {task.pid: task.title for task in tree}
        for task, parent in tree.items():
            title, above = titles[task.pid], titles.get(parent, "")
            if ENGINE_TITLE.match(title) and not above.startswith(title) and "::Worker" not in above:
                self.workers[task] = title


class Port:
    """A server's address. It is held against other launches, and announced once our own process listens."""

    def __init__(self, host: str, port: int) -> None:
        self.host, self.port, self.is_open = host, port, False
        for tries_left in reversed(range(CLAIM_TRIES)):
            try:
                self.claim = claim_port(host, port)
                return
            except OSError as problem:
                if not tries_left:
                    raise self._taken(str(problem.strerror or problem)) from None
                time.sleep(CLAIM_SECONDS)

    def has_just_opened(self) -> bool:
        if self.is_open or not self._accepts():
            return False
        strangers = {one.inode for one in sockets_on(self.host, self.port) if one.state == LISTENING}
        for task in descendants():
            ours = task.sockets()
            strangers = set() if ours is None else strangers - ours
        if strangers:
            raise self._taken("another program listens there")
        self.is_open = True
        announce("listening", port=self.port)
        return True

    def _accepts(self) -> bool:
        with suppress(OSError), socket.create_connection((self.host, self.port), timeout=1):
            return True
        return False

    def _taken(self, why: str) -> PortTaken:
        return PortTaken(f"port {self.port} on {self.host} cannot be had: {why}. Choose another serve.port.")


def port_of(argv: Sequence[str]) -> Port | None:
    """The address that the command will listen on, if it is a server's."""
    words = [part for word in argv for part in (word.split("=", 1) if word.startswith("--") else [word])]
    flags = dict(pairwise(words))
    if "--headless" in words or "--host" not in flags or not flags.get("--port", "").isdecimal():
        return None
    return Port(flags["--host"], int(flags["--port"]))
