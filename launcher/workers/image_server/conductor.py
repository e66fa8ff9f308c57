"""Rank 0's threads: one for HTTP and one for each replica. When any of them ends, all do."""

import logging
import socket
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import uvicorn

from image_server.backlog import Backlog
from image_server.orders import Menu
from image_server.replica import Link, Replica
from image_server.routes import Routes, build_app

LAST_SECONDS = 3.0  # to tell the clients, and for the ranks to part


class Conductor:
    def __init__(self, menu: Menu, links: Sequence[Mapping[int, Link]], keys: Sequence[bytes]) -> None:
        """`links` holds each replica's, by rank."""
        self.settings, self.backlog = menu.settings, Backlog()
        self.replicas = [Replica(own, self.backlog, self.drain) for own in links]
        self.routes = Routes(menu, self.backlog, self.trouble)
        config = uvicorn.Config(
            build_app(self.routes, keys),
            log_level=logging.WARNING,
            access_log=False,  # it would quote clients
            ws="none",
            timeout_graceful_shutdown=round(self.settings.drain_seconds),
        )
        self.http = uvicorn.Server(config)

    def drain(self) -> None:
        """Take no more requests, and end once those that were taken are answered."""
        self.http.should_exit = True

    def trouble(self) -> str | None:
        if self.backlog.closed:
            return "The server is stopping."
        for number, replica in enumerate(self.replicas):
            if (seconds := replica.silent_seconds) > self.settings.hang_seconds:
                return f"Replica {number} has hung: no step or answer for {seconds:.0f} s (timeouts.request)."
        return None

    def run(self, listener: socket.socket) -> bool:
        """Gives whether every rank was told to stop. One may still be at work for a client that has left."""
        threads = ThreadPoolExecutor(1 + len(self.replicas))
        parts = [threads.submit(one.run) for one in self.replicas]
        parts.append(threads.submit(self.http.run, [listener]))
        wait(parts, return_when=FIRST_COMPLETED)
        self.backlog.close()
        self.drain()
        ended, busy = wait(parts, LAST_SECONDS)
        for part in ended:
            part.result()
        return not busy
