"""What is known of a job: from the file that it keeps in the run folder, and from the queue."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from launcher.core.errors import RunError
from launcher.core.files import write_atomically
from launcher.schedulers.interface import Handle, State

KILL_WAIT_SECONDS = 60  # Slurm's own wait between TERM and KILL is 30 by default
# Controllers are shared, so the queue is asked less often as a state lasts.
QUICKEST_SECONDS, SLOWEST_SECONDS = 0.5, 10.0
STATUS_FILE = "slurm.json"  # written by the job
COMMAND_SECONDS = 30
QUEUED = ("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "SUSPENDED")
ACTIVE = (*QUEUED, "RUNNING", "COMPLETING", "RESIZING", "SIGNALING", "STAGE_OUT", "STOPPED", "UNREACHABLE")


class Status(msgspec.Struct, frozen=True):
    host: str | None = None  # the address of node 0
    exit: int | None = None
    signalled: bool = False  # cancelled, preempted or out of time
    port: int | None = None  # the server's


class Queued(NamedTuple):
    state: str  # Slurm's word; GONE once it has forgotten the job, UNREACHABLE while it does not answer
    reason: str = ""


def read_status(folder: Path) -> Status:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((folder / STATUS_FILE).read_bytes(), type=Status)
    return Status()


def write_status(folder: Path, status: Status) -> None:
    write_atomically(folder / STATUS_FILE, msgspec.json.encode(status))


def ask_queue(job: str) -> Queued:
    argv = ["squeue", "--noheader", "--states=all", f"--jobs={job}", "--format=%T %r"]
    try:
        done = subprocess.run(
            argv, capture_output=True, errors="replace", timeout=COMMAND_SECONDS, start_new_session=True
        )
    except (OSError, subprocess.TimeoutExpired):
        return Queued("UNREACHABLE")
    if done.returncode and "Invalid job id" not in done.stderr:
        return Queued("UNREACHABLE")
    state, _, reason = done.stdout.strip().partition(" ")
    return Queued(state or "GONE", reason)


def state(handle: Handle, folder: Path) -> State:
    status = read_status(folder)
    if status.exit is None:
        queued = ask_queue(handle.id).state
        status = read_status(folder)  # it may have ended meanwhile
        if status.exit is None and queued in ACTIVE:
            return "running" if status.host else "planned"
        if status.exit is None:
            return "interrupted" if queued == "CANCELLED" else "failed"
    return "interrupted" if status.signalled else "failed" if status.exit else "succeeded"


def cancel(job: str) -> None:
    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(["scancel", "--quiet", job], capture_output=True, timeout=COMMAND_SECONDS)


def has_left_queue(job: str, seconds: float) -> bool:
    """Waits up to that long, and for Slurm's own KILL."""
    deadline = time.monotonic() + seconds + KILL_WAIT_SECONDS
    while (active := ask_queue(job).state in ACTIVE) and time.monotonic() < deadline:
        time.sleep(QUICKEST_SECONDS)
    return not active


def stop(handle: Handle, folder: Path) -> None:
    cancel(handle.id)
    if not has_left_queue(handle.id, 0):
        raise RunError(f"Slurm job {handle.id} has not ended. See: squeue --jobs={handle.id}")
