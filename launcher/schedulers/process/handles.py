"""Find a job's guardians again from its handle, in any later process."""

import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from launcher.core.errors import RunError
from launcher.core.spec import SchedulerName
from launcher.schedulers.interface import Handle, State
from launcher.schedulers.process.grace import LAST_SECONDS
from launcher.schedulers.process.job import GUARDIAN, LINK, LocalJob, end_leftovers
from launcher.schedulers.process.tree import Task, task_of

CLOCK_SECONDS = 2  # start times shift a little when the clock is set


def handle_of(scheduler: SchedulerName, jobs: Sequence[LocalJob]) -> Handle:
    (pid, started), *others = [(job.guardian.pid, job.started) for job in jobs]
    marks = tuple(job.mark for job in jobs)
    return Handle(scheduler, str(pid), socket.gethostname(), started, tuple(others), marks)


def guardians_of(handle: Handle) -> list[Task]:
    """Without those that have ended, or whose id another process has now."""
    found = []
    for pid, started in ((int(handle.id), handle.started), *handle.others):
        with suppress(psutil.Error):
            task, process = task_of(pid), psutil.Process(pid)
            same = (
                handle.host == socket.gethostname() and abs(process.create_time() - started) < CLOCK_SECONDS
            )
            if task and same and {GUARDIAN, LINK} & {*process.cmdline()}:
                found.append(task)
    return found


def state(handle: Handle, folder: Path) -> State:
    return "running" if guardians_of(handle) else "unknown"


def stop(handle: Handle, folder: Path) -> None:
    if handle.host != socket.gethostname():
        raise RunError(f"it was started on {handle.host}, so stop it there")
    guardians = guardians_of(handle)
    for task in guardians:
        try:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(task.pid).terminate()
        except psutil.AccessDenied:
            raise RunError("it belongs to another user") from None
    while any(task.is_alive for task in guardians):
        time.sleep(0.05)
    if not any(map(task_of, sessions := [int(handle.id), *dict(handle.others)])):
        end_leftovers(sessions, handle.marks, folder, LAST_SECONDS)
