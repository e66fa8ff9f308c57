"""The process of a detached run: a Runner with no terminal. Its standard input is the launcher's channel.

Until the launcher says "leave", it reports there, and stops if the launcher goes away.
"""

import os
import signal
import socket
import sys
import threading
import traceback
from contextlib import suppress

from launcher.core.call import one_call
from launcher.core.secrets import remember, scrub
from launcher.runs.observer import Observer
from launcher.runs.records import owning
from launcher.runs.run import Run
from launcher.runs.runner import Runner
from launcher.runs.services.channel import Channel
from launcher.runs.signals import StopRequest
from launcher.schedulers import LOG_FILE


class Reporter(Observer):
    def __init__(self, channel: Channel, stop: StopRequest, hands_over: bool) -> None:
        self.channel, self.stop, self.hands_over = channel, stop, hands_over
        self.sending, self.answered, self.alone = threading.RLock(), threading.Event(), False
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, *message: object) -> None:
        with self.sending:
            if not self.alone:
                self.channel.send(*message)

    def phase(self, engine: str, name: str) -> None:
        self.send("phase", name)

    def say(self, text: str) -> None:
        self.send("say", text)

    def warn(self, text: str) -> None:
        self.send("warn", text)

    def ready(self, run: Run) -> None:
        self.send("ready", run)

    def is_left_alone(self) -> bool:
        """Waits until the launcher has decided."""
        while not (self.answered.wait(0.1) or self.stop.is_set()):
            pass
        return not self.stop.is_set()

    def _listen(self) -> None:
        while (word := self.channel.receive()[0]) != "leave":
            self.stop.repeated = word == "hurry"
            self.stop.set()
            self.answered.set()
            if word == "gone":
                return
        self.answered.set()
        if not self.hands_over:  # else it is about to end, and the launcher waits for that
            with self.sending:
                self.send("left")
                self.alone = True


def supervise(channel: Channel) -> None:
    stop = StopRequest().on_signals()
    signal.signal(signal.SIGHUP, lambda *_: None)  # the engine would inherit SIG_IGN
    if (setting := channel.receive())[0] == "gone":
        return
    _, sys.path[:], working_folder, secrets = setting
    os.chdir(working_folder)
    for secret in secrets:
        remember(secret)
    if (order := channel.receive())[0] == "gone":
        return
    _, run, policy = order
    reporter = Reporter(channel, stop, hands_over=run.spec.in_pod)
    try:
        with owning(run.folder):
            Runner(
                [run], policy, stop, reporter, run.spec.model.name, detached=reporter.is_left_alone
            ).execute()
    except Exception:
        with suppress(OSError), (run.folder / LOG_FILE).open("a", encoding="utf-8") as log:
            log.write(scrub(traceback.format_exc()))  # nobody may be left to read standard error
        raise
    reporter.send("ended", run, stop.exit_status)


if __name__ == "__main__":
    if os.fork():  # so that it is nobody's child to wait for
        os._exit(0)
    own_end = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with one_call():
        supervise(Channel(own_end))
