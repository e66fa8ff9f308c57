"""The pictures that clients have asked for and no replica has begun."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from job_file import Row


class ApiError(Exception):
    """What a client is told in place of a picture."""

    def __init__(self, status: int, message: str, param: str | None = None, code: str | None = None) -> None:
        super().__init__(status, message, param, code)
        self.status, self.message, self.param, self.code = status, message, param, code


@dataclass(frozen=True)
class Order:
    """One picture, as the ranks are told of it. Uploads travel as bytes, since nodes share no disk."""

    row: Row
    format: str = "png"
    quality: int | None = None
    uploads: Sequence[bytes] = ()


Ticket = Future[bytes]


def stopping() -> ApiError:
    return ApiError(503, "The server is stopping. Try again.")


class Backlog:
    """First come, first served. Cancelling a ticket takes its order out."""

    def __init__(self) -> None:
        self.waiting: OrderedDict[Ticket, Order] = OrderedDict()
        self.changed = threading.Condition()
        self.closed = False

    def add(self, order: Order) -> Ticket:
        ticket = Ticket()
        ticket.add_done_callback(self._forget)
        with self.changed:
            if self.closed:
                raise stopping()
            self.waiting[ticket] = order
            self.changed.notify()
        return ticket

    def take(self, seconds: float) -> tuple[Ticket, Order] | None:
        with self.changed:
            self.changed.wait_for(lambda: self.waiting or self.closed, seconds)
            while self.waiting:
                ticket, order = self.waiting.popitem(last=False)
                if ticket.set_running_or_notify_cancel():
                    return ticket, order
        return None

    def close(self) -> None:
        with self.changed:
            self.closed = True
            while taken := self.take(0):
                taken[0].set_exception(stopping())
            self.changed.notify_all()

    def _forget(self, ticket: Ticket) -> None:
        with self.changed:
            self.waiting.pop(ticket, None)
