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

    def on_signals(self) -> "StopRequest":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # respect nohup
                signal.signal(number, self._handle)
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
