"""Run one command, and leave nothing of it behind: python -m launcher.execution.guardian GRACE COMMAND...

It stops the command's whole tree when the command exits, when it is signalled, or when its standard
input closes. The launcher holds that pipe, so even the launcher's SIGKILL ends everything. torchrun
gives each rank a session of its own, so a process group would not be enough.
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

from launcher.secrets import HIDDEN, secret_values

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
CANNOT_START = 127
TICK_SECONDS = 0.2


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
    targets = set(processes)
    segments = shared_memory_of(processes)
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
    for segment in segments:
        with suppress(OSError):
            segment.unlink()


def relay(source: int, secrets: list[bytes]) -> None:
    """Copy the output line by line without its secrets. Progress bars end theirs with a return."""
    pending = b""
    while True:
        chunk = os.read(source, 65536)
        pending += chunk
        whole = max(pending.rfind(b"\n"), pending.rfind(b"\r")) + 1
        cut = whole if chunk and len(pending) < 2**20 else len(pending)
        ready, pending = pending[:cut], pending[cut:]
        for secret in secrets:
            ready = ready.replace(secret, HIDDEN.encode())
        with suppress(OSError):  # a full disk must not block the engine
            os.write(sys.stdout.fileno(), ready)
        if not chunk:
            return


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def main(grace: float, argv: list[str]) -> int:
    prctl(PR_SET_CHILD_SUBREAPER, 1)  # orphans become our children, and stay in sight
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    asked = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: asked.set())
    signal.signal(signal.SIGCHLD, lambda *_: None)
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
        print(f"OSError: cannot start {argv[0]}: {problem.strerror}")
        return CANNOT_START
    os.close(child_output)
    secrets = [os.fsencode(value) for value in secret_values(dict(os.environ))]
    copier = threading.Thread(target=relay, args=(output, secrets), daemon=True)
    copier.start()
    while child.poll() is None and not asked.is_set():
        readable = select.select([sys.stdin, woken], [], [], TICK_SECONDS)[0]
        if sys.stdin in readable:
            break
        if readable:
            os.read(woken, 4096)
    while left := [process for process in psutil.Process().children(recursive=True) if is_alive(process)]:
        end(left, grace)
    copier.join(5)
    status = child.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]), sys.argv[2:]))
