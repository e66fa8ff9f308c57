"""Processes, as /proc shows them, and how to end them."""

import ctypes
import os
import signal
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
KILL_SECONDS = 30.0


class Task(NamedTuple):
    """A process. Its start tells it from a later one with its id."""

    pid: int
    started: int

    @property
    def is_alive(self) -> bool:
        return task_of(self.pid) == self

    @property
    def title(self) -> str:
        return os.fsdecode(_read(self.pid, "cmdline").partition(b"\0")[0]).strip()

    @property
    def bytes_moved(self) -> int:
        counts = (line.split() for line in _read(self.pid, "io").splitlines())
        return sum(
            int(n) for name, n in counts if name in (b"rchar:", b"wchar:", b"read_bytes:", b"write_bytes:")
        )

    @property
    def shared_memory(self) -> set[Path]:
        """Python's segments, which only a clean exit removes."""
        lines = _read(self.pid, "maps").splitlines()
        return {Path(os.fsdecode(line.split()[-1])) for line in lines if b" /dev/shm/psm_" in line}

    def sockets(self) -> set[int] | None:
        """Their inodes. None where it does not show them."""
        found = set()
        try:
            for link in Path(f"/proc/{self.pid}/fd").iterdir():
                with suppress(FileNotFoundError):
                    if (target := str(link.readlink())).startswith("socket:["):
                        found.add(int(target[8:-1]))
        except PermissionError:
            return None
        except OSError:  # it has gone
            pass
        return found

    def send(self, number: int) -> None:
        if self.is_alive:
            with suppress(OSError):
                os.kill(self.pid, number)


def _read(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:  # noqa: PTH123 (twice as fast)
            return file.readall()
    except OSError:
        return b""


def _with_parent(pid: int) -> tuple[Task | None, int]:
    fields = _read(pid, "stat").rpartition(b")")[2].split()
    # A process shows as a zombie as soon as its first thread has ended.
    if not fields or (fields[0] in b"ZX" and int(fields[17]) <= 1):
        return None, 0
    return Task(pid, int(fields[19])), int(fields[1])


def task_of(pid: int) -> Task | None:
    return _with_parent(pid)[0]


def descendants(*pids: int) -> dict[Task, int]:
    """Each with its parent's id. Without ids, those of this process."""
    children = defaultdict(list)
    for name in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
        task, parent = _with_parent(int(name))
        if task:
            children[parent].append(task)
    found, parents = {}, list(pids or [os.getpid()])
    for parent in parents:
        for task in children.pop(parent, ()):
            found[task] = parent
            parents.append(task.pid)
    return found


def end(pids: Iterable[int], grace: float) -> None:
    """TERM, then KILL, over the processes and whatever they have started."""
    targets = set(filter(None, map(task_of, pids)))
    segments = shared_memory_of(targets)
    for action, patience in ((signal.SIGTERM, grace), (signal.SIGKILL, KILL_SECONDS)):
        if alive := [task.pid for task in targets if task.is_alive]:
            targets.update(descendants(*alive))
        for task in targets:
            task.send(action)
        deadline = time.monotonic() + patience
        while any(task.is_alive for task in targets) and time.monotonic() < deadline:
            time.sleep(0.02)
    remove(segments)


def end_descendants(grace: float) -> None:
    while left := descendants():
        end((task.pid for task in left), grace)


def shared_memory_of(tasks: Iterable[Task]) -> set[Path]:
    return {segment for task in tasks for segment in task.shared_memory}


def remove(segments: set[Path]) -> None:
    for segment in segments:
        with suppress(OSError):
            segment.unlink()


def adopt_orphans() -> None:
    """They become our children, and so stay in sight."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)
