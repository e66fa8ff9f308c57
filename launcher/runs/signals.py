"""Ctrl-C and SIGTERM ask for a stop, which every waiting loop honours at its next turn."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupted(Exception):
    pass


class StopRequest(threading.Event):
    exit_status = 130
    repeated = False  # the user will not wait for a drain
    hears_signals = False

    def __init__(self) -> None:
        super().__init__()
        self._parts: list[StopRequest] = []

    @property
    def is_by_the_system(self) -> bool:
        """As by a shutdown or a closed terminal, and not by the user's Ctrl-C."""
        return self.exit_status != 128 + signal.SIGINT

    def set(self) -> None:
        super().set()
        for part in list(self._parts):
            part.set()

    @contextmanager
    def for_one_run(self) -> Iterator["StopRequest"]:
        """A program may give one request to several runs, and `launch stop` must end only one."""
        if self.hears_signals:
            yield self
            return
        self._parts.append(part := StopRequest())
        try:
            if self.is_set():
                part.set()
            yield part
        finally:
            self._parts.remove(part)

    def on_signals(self) -> "StopRequest":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # respect nohup
                signal.signal(number, self._handle)
        self.hears_signals = True
        return self

    @contextmanager
    def on_error(self) -> Iterator[None]:
        """So that other threads stop their engines, such as after a KeyboardInterrupt in this one."""
        try:
            yield
        except BaseException:
            self.set()
            raise

    def _handle(self, number: int, frame: object) -> None:
        self.repeated = self.is_set() and number == signal.SIGINT
        self.exit_status = 128 + number
        # Event.set takes a lock that the interrupted thread may hold.
        threading.Thread(target=self.set).start()
