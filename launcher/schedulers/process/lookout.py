"""What only the engine's own machine can see. The guardian passes it on through the log."""

import os
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import psutil

from launcher.facts.ports import claim_port, sockets_on
from launcher.schedulers import LOG_FILE
from launcher.schedulers.process.relay import announce

BUSY_BYTES = 2**16  # between two looks
CLAIM_TRIES, CLAIM_SECONDS = 5, 0.2  # another launch's check holds the port for a moment


class Traffic:
    """A download or a compiler can work for long without a word. The log's time then shows that it does."""

    def __init__(self) -> None:
        self.moved: dict[psutil.Process, int] = {}

    def look(self, tree: list[psutil.Process]) -> None:
        before, self.moved = self.moved, {}
        for process in tree:
            with suppress(psutil.Error, AttributeError):
                io = process.io_counters()
                self.moved[process] = io.read_bytes + io.write_bytes + io.read_chars + io.write_chars
        if sum(moved - before.get(process, 0) for process, moved in self.moved.items()) > BUSY_BYTES:
            with suppress(OSError):
                os.utime(LOG_FILE)


class PortTaken(Exception):
    pass


class Port:
    """A server's address. It is held against other launches, and announced once our own process listens."""

    def __init__(self, host: str, port: int) -> None:
        self.host, self.port, self.announced = host, port, False
        for tries_left in reversed(range(CLAIM_TRIES)):
            try:
                self.claim = claim_port(host, port)
                return
            except OSError as problem:
                if not tries_left:
                    raise self._taken(str(problem.strerror or problem)) from None
                time.sleep(CLAIM_SECONDS)

    def look(self, tree: list[psutil.Process]) -> None:
        if self.announced or not self._accepts():
            return
        listeners = {one.pid for one in sockets_on(self.host, self.port) if one.status == psutil.CONN_LISTEN}
        strangers = listeners - {process.pid for process in psutil.Process().children(recursive=True)}
        if not all(map(_shows_its_sockets, tree)):
            strangers.discard(None)
        if strangers:
            pid = strangers.pop()
            raise self._taken(f"another program{f' (pid {pid})' if pid else ''} listens there")
        self.announced = True
        announce("listening", port=self.port)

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


def _shows_its_sockets(process: psutil.Process) -> bool:
    try:
        process.num_fds()
    except psutil.Error as problem:
        return not isinstance(problem, psutil.AccessDenied)
    return True
