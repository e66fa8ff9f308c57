"""End a job in order: python -m launcher.schedulers.slurm.stopping JOB FOLDER"""

import shutil
import sys
import time
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError

from launcher.core.errors import RunError
from launcher.schedulers.interface import Handle
from launcher.schedulers.slurm.nodes import read_nodes
from launcher.schedulers.slurm.options import DRAIN_SIGNAL
from launcher.schedulers.slurm.status import (
    ACTIVE,
    KILL_WAIT_SECONDS,
    QUICKEST_SECONDS,
    SLOWEST_SECONDS,
    ask,
    ask_queue,
    is_elsewhere,
    read_status,
)


def state_after(job: str, folder: Path, states: Container[str], seconds: float) -> str:
    """The job's state once it is none of these, or after that long."""
    began = time.monotonic()
    while (now := ask_queue(job, folder).state) in states and (waited := time.monotonic() - began) < seconds:
        time.sleep(min(max(waited / 10, QUICKEST_SECONDS), SLOWEST_SECONDS))
    return now


def cancel(job: str, folder: Path, *, drains: bool = True) -> None:
    """Signals only a job that the queue has just shown to be this folder's."""
    now = state_after(job, folder, ("UNREACHABLE",), KILL_WAIT_SECONDS)
    if now == "RUNNING" and drains and (seconds := _drain_seconds(folder)):
        _scancel(job, f"--signal={DRAIN_SIGNAL}")
        now = state_after(job, folder, ("RUNNING", "UNREACHABLE"), seconds)
    if now == "UNREACHABLE":
        raise RunError(f"Slurm does not answer, so job {job} may still run. See: squeue --jobs={job}")
    if now in ACTIVE:
        _scancel(job)


def _scancel(job: str, *options: str) -> None:
    if "denied" in ask("scancel", "--quiet", *options, job).stderr:
        raise RunError(f"Slurm job {job} belongs to another user")


def _drain_seconds(folder: Path) -> float:
    with suppress(OSError, DecodeError):
        nodes = read_nodes(folder)
        return nodes.grace if nodes.drains and read_status(folder).host else 0
    return 0


def stop(handle: Handle, folder: Path) -> None:
    job = handle.id
    if read_status(folder).exit is None:
        if is_elsewhere(handle):
            raise RunError(f"Slurm job {job} is on the cluster {handle.host}, so stop it there")
        if not shutil.which("squeue"):
            raise RunError(f"this machine has no squeue on its PATH, so stop Slurm job {job} on a login node")
        cancel(job, folder)
    elif ask_queue(job, folder).state == "UNREACHABLE":
        return
    if state_after(job, folder, ACTIVE, KILL_WAIT_SECONDS) in ACTIVE:
        raise RunError(f"Slurm job {job} has not ended. See: squeue --jobs={job}")


if __name__ == "__main__":
    try:
        cancel(sys.argv[1], Path(sys.argv[2]))
    except RunError as problem:
        print(f"launch: error: {problem}", file=sys.stderr)
