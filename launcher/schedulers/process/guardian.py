"""Run one command, and leave nothing of it behind. Its arguments are GRACE COMMAND...

It stops the command's whole tree when the command exits, when it is signalled, or when its standard
input closes. The launcher holds that pipe, so even the launcher's SIGKILL ends everything. torchrun
gives each rank a session of its own, so a process group would not be enough.

The command's own process gets TERM first, so that a server can drain while its workers still run.
The signal HURRY ends that wait.
"""

import os
import select
import signal
import subprocess
import sys
import threading
import time

from launcher.schedulers.process.grace import head_start
from launcher.schedulers.process.lookout import Lookout, PortTaken, WorkerLost
from launcher.schedulers.process.relay import announce, relay, write
from launcher.schedulers.process.tree import (
    adopt_orphans,
    descendants,
    end_descendants,
    end_with_parent,
    remove,
    shared_memory_of,
)

CANNOT_START = 127
TICK_SECONDS = 0.5
LAST_WORDS_SECONDS = 3.0  # for the engine to say why its worker died
HURRY = signal.SIGWINCH  # harmless to a guardian that has no handler yet


class Wishes:
    """What the process above asks of this one, by signals and by closing our input."""

    def __init__(self) -> None:
        self.stop = self.hurry = False
        self._woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(HURRY, lambda *_: setattr(self, "hurry", True))
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: setattr(self, "stop", True))
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._sources = [0, self._woken]

    def wait(self, seconds: float) -> bytes:
        """Until a signal, a child's end or some input, which it gives."""
        readable = select.select(self._sources, [], [], seconds)[0]
        if self._woken in readable:
            os.read(self._woken, 4096)
        if 0 not in readable:
            return b""
        if not (said := os.read(0, 4096)):
            self.stop, self._sources = True, [self._woken]
        return said


def stop(child: "subprocess.Popen[bytes]", grace: float, wishes: Wishes) -> None:
    segments, began = shared_memory_of(descendants()), time.monotonic()
    child.terminate()
    while child.poll() is None and not wishes.hurry and time.monotonic() - began < head_start(grace):
        time.sleep(0.02)
    end_descendants(grace - (head_start(grace) if wishes.hurry else time.monotonic() - began))
    remove(segments)


def guard(grace: float, argv: list[str]) -> int:
    adopt_orphans()
    wishes, lookout = Wishes(), Lookout(argv)
    output, child_output = os.pipe()
    try:
        child = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=child_output,
            stderr=child_output,
            env=with_tools_of(argv[0]),
            preexec_fn=end_with_parent,
        )
    except OSError as problem:
        write(f"OSError: cannot start {argv[0]}: {problem.strerror}\n")
        return CANNOT_START
    os.close(child_output)
    copier = threading.Thread(target=relay, args=(output,), daemon=True)
    copier.start()
    try:
        while child.poll() is None and not wishes.stop:
            lookout.look()
            wishes.wait(TICK_SECONDS)
    except WorkerLost as worker:
        announce("lost", name=str(worker))
        deadline = time.monotonic() + LAST_WORDS_SECONDS
        while child.poll() is None and not wishes.stop and time.monotonic() < deadline:
            wishes.wait(TICK_SECONDS)
        write(f"launch: error: {worker} died\n")
        return 1
    finally:
        stop(child, grace, wishes)
        copier.join(5)
    status = child.wait()
    return status if status >= 0 else 128 - status


def with_tools_of(python: str) -> dict[str, str]:
    """Engines call tools that lie beside their interpreter, as FlashInfer calls ninja."""
    env, tools, folders = dict(os.environ), python.rpartition("/")[0], os.get_exec_path()
    return env | {"PATH": os.pathsep.join([tools, *folders])} if tools and tools not in folders else env


def main(grace: float, argv: list[str]) -> int:
    try:
        return guard(grace, argv)
    except PortTaken as problem:
        announce("failed", reason=str(problem))
        return 1


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]), sys.argv[2:]))
