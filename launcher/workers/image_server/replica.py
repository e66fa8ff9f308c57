"""Rank 0 hands each order to all ranks of one replica, and hears how it went on each."""

import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from concurrent.futures import TimeoutError as NoAnswerError  # the built-in one only from Python 3.11
from dataclasses import dataclass
from typing import Any, Protocol

from job_file import WorkerError

from image_server.backlog import ApiError, Backlog, Order

PING, STEP, STOP = "ping", "step", "stop"
# An idle replica is pinged, so a dead rank shows at once and no wait grows into a time-out.
PING_SECONDS = 1.0
# Once a rank has failed, the others either fail alike or finish. Else they wait for it in a collective.
AFTER_FAILURE_SECONDS = 60.0


class Link(Protocol):
    """One end of a connection between rank 0 and a rank."""

    def send(self, message: Any) -> None: ...

    def receive(self) -> Any: ...


@dataclass(frozen=True)
class Reply:
    content: bytes | None = None  # only one rank of a replica sends the picture
    failure: ApiError | None = None
    leaving: bool = False  # this rank was told to stop


Maker = Callable[[Order, Callable[[], None]], bytes | None]  # it calls back after each step


def follow(link: Link, make: Maker, leaving: threading.Event) -> None:
    """What every rank does, rank 0 too."""
    while (message := link.receive()) != STOP:
        try:
            content = None if message == PING else make(message, lambda: link.send(STEP))
        except ApiError as failure:
            link.send(Reply(failure=ApiError(*failure.args)))  # a traceback would keep its tensors alive
        else:
            link.send(Reply(content, leaving=leaving.is_set()))


class Replica:
    def __init__(self, links: Mapping[int, Link], backlog: Backlog, on_leaving: Callable[[], None]) -> None:
        self.links, self.backlog, self.on_leaving = links, backlog, on_leaving
        self.listeners = ThreadPoolExecutor(len(links))
        self.heard = time.monotonic()

    @property
    def silent_seconds(self) -> float:
        """Since its ranks last answered or ended a step, but for the pause between two pings."""
        return time.monotonic() - self.heard - PING_SECONDS

    def run(self) -> None:
        """Until the backlog is closed. Raises WorkerError once the replica is of no more use."""
        while not self.backlog.closed:
            if not (taken := self.backlog.take(PING_SECONDS)):
                self._ask(PING)
                continue
            ticket, order = taken
            try:
                replies = self._ask(order)
            except WorkerError:
                ticket.set_exception(ApiError(503, "A rank of the server has died. Try again."))
                raise
            if failures := [reply.failure for reply in replies if reply.failure]:
                ticket.set_exception(failures[0])
            else:
                ticket.set_result(next(reply.content for reply in replies if reply.content))
        for link in self.links.values():
            link.send(STOP)

    def _ask(self, message: Order | str) -> list[Reply]:
        """All ranks are heard at once: while one is dead, the others may never answer."""
        asked = {self.listeners.submit(self._exchange, link, message): n for n, link in self.links.items()}
        replies: list[Reply] = []
        while asked:
            failures = [reply.failure for reply in replies if reply.failure]
            try:
                answered: Future[Reply] = next(
                    as_completed(asked, AFTER_FAILURE_SECONDS if failures else None)
                )
            except NoAnswerError:
                ranks = ", ".join(map(str, asked.values()))
                raise WorkerError(f"rank {ranks} hangs, after another rank failed on a request") from None
            replies.append(answered.result())
            del asked[answered]
        if any(reply.leaving for reply in replies):
            self.on_leaving()
        return replies

    def _exchange(self, link: Link, message: Order | str) -> Reply:
        link.send(message)
        while True:
            answer, self.heard = link.receive(), time.monotonic()
            if isinstance(answer, Reply):
                return answer
