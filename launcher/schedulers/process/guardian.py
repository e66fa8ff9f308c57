"""Run one command, and leave nothing of it behind. Its arguments are GRACE COMMAND...

It stops the command's whole tree when the command exits, when it is signalled, or when its standard
input closes. The launcher holds that pipe, so even the launcher's SIGKILL ends everything. torchrun
gives each rank a session of its own, so a process group would not be enough.

The command's own process gets TERM first, so that a server can drain while its workers still run.
The signal HURRY ends that wait.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from launcher.schedulers.process.grace import head_start
from launcher.schedulers.process.lookout import PortTaken, Traffic, port_of
from launcher.schedulers.process.relay import announce, relay, write

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
CANNOT_START = 127
TICK_SECONDS = 0.5
HURRY = signal.SIGWINCH  # harmless to a guardian that has no handler yet


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def shared_memory_of(processes: list[psutil.Process]) -> set[Path]:
    """Python's shared-memory segments, which only a clean exit removes."""
    found = set()
    for process in processes:
        with suppress(OSError):
            lines = Path(f"/proc/{process.pid}/maps").read_bytes().splitlines()
            found |= {Path(os.fsdecode(line.split()[-1])) for line in lines if b" /dev/shm/psm_" in line}
    return found


def end(processes: list[psutil.Process], grace: float) -> None:
    """TERM, then KILL, over the processes and whatever they have started."""
    targets, segments = set(processes), shared_memory_of(processes)
    for action, patience in ((signal.SIGTERM, grace), (signal.SIGKILL, 30.0)):
        for process in list(targets):
            with suppress(psutil.Error):
                targets.update(process.children(recursive=True))
        for process in targets:
            with suppress(psutil.Error):
                process.send_signal(action)
        deadline = time.monotonic() + patience
        while any(map(is_alive, targets)) and time.monotonic() < deadline:
            time.sleep(0.02)
    remove(segments)


def remove(segments: set[Path]) -> None:
    for segment in segments:
        with suppress(OSError):
            segment.unlink()


def tree() -> list[psutil.Process]:
    return list(filter(is_alive, psutil.Process().children(recursive=True)))


def stop(child: "subprocess.Popen[bytes]", grace: float, hurried: threading.Event) -> None:
    segments, began = shared_memory_of(tree()), time.monotonic()
    child.terminate()
    while child.poll() is None and not hurried.is_set() and time.monotonic() - began < head_start(grace):
        time.sleep(0.02)
    patience = grace - (head_start(grace) if hurried.is_set() else time.monotonic() - began)
    while left := tree():
        end(left, patience)
    remove(segments)


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def main(grace: float, argv: list[str]) -> int:
    prctl(PR_SET_CHILD_SUBREAPER, 1)  # orphans become our children, and stay in sight
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    asked, hurried = threading.Event(), threading.Event()
    signal.signal(HURRY, lambda *_: hurried.set())
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: asked.set())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    port, traffic = port_of(argv), Traffic()
    output, child_output = os.pipe()
    try:
        child = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=child_output,
            stderr=child_output,
            preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGTERM),
        )
    except OSError as problem:
        write(f"OSError: cannot start {argv[0]}: {problem.strerror}\n")
        return CANNOT_START
    os.close(child_output)
    copier = threading.Thread(target=relay, args=(output,), daemon=True)
    copier.start()
    try:
        while child.poll() is None and not asked.is_set():
            readable = select.select([sys.stdin, woken], [], [], TICK_SECONDS)[0]
            if sys.stdin in readable:
                break
            if readable:
                os.read(woken, 4096)
            traffic.look(processes := tree())
            if port:
                port.look(processes)
    finally:
        stop(child, grace, hurried)
        copier.join(5)
    status = child.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    try:
        sys.exit(main(float(sys.argv[1]), sys.argv[2:]))
    except PortTaken as problem:
        announce("failed", reason=str(problem))
        sys.exit(1)
