"""What is known of a job: from the file that it keeps in the run folder, and from the queue."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from launcher.core.call import cached_for_call
from launcher.core.command import EVERYWHERE
from launcher.core.files import write_atomically
from launcher.core.plan import Server
from launcher.schedulers.interface import Handle, Place, State

KILL_WAIT_SECONDS = 60  # Slurm's own wait between TERM and KILL is 30 by default
# Controllers are shared, so the queue is asked less often as a state lasts.
QUICKEST_SECONDS, SLOWEST_SECONDS = 0.5, 10.0
STATUS_FILE = "slurm.json"  # written by the job
COMMAND_SECONDS = 30
QUEUED = ("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "SUSPENDED")
ACTIVE = (*QUEUED, "RUNNING", "COMPLETING", "RESIZING", "SIGNALING", "STAGE_OUT", "STOPPED", "UNREACHABLE")


class Status(msgspec.Struct, frozen=True):
    host: str | None = None  # the address of node 0, once the engines start
    exit: int | None = None
    signalled: bool = False  # cancelled, preempted or out of time
    port: int | None = None  # the server's
    url: str | None = None
    listening: bool = False  # every server has opened its port
    addresses: tuple[str, ...] = ()  # behind a router: of every node
    shift: int = 0  # how far the block of ports lies from the plan's
    fetching: str | None = None  # an image
    container: tuple[str, ...] = ()  # the words of the first process, as node 0 has settled them
    folder: str | None = None  # where it started, in case the run folder is moved


class Queued(NamedTuple):
    state: str  # Slurm's word; GONE once it has forgotten the job, UNREACHABLE while it does not answer
    reason: str = ""

    def __str__(self) -> str:
        return self.state.lower() + (f" ({self.reason})" if self.reason not in ("", "None") else "")


def read_status(folder: Path) -> Status:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((folder / STATUS_FILE).read_bytes(), type=Status)
    return Status()


def write_status(folder: Path, status: Status) -> None:
    write_atomically(folder / STATUS_FILE, msgspec.json.encode(status))


def place_in(status: Status, server: Server, for_clients: Server | None) -> Place | None:
    if not (status.host and status.port):
        return None
    if server != for_clients:
        return Place(status.addresses[server.node], server.port + status.shift)
    return Place(status.host if server.host in EVERYWHERE else server.host, status.port)


def ask(*argv: str) -> "subprocess.CompletedProcess[str]":
    """One of Slurm's commands. One that is absent or does not end has failed."""
    try:
        return subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="surrogateescape",
            timeout=COMMAND_SECONDS,
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired) as problem:
        return subprocess.CompletedProcess(argv, 1, "", str(problem))


def ask_queue(job: str, folder: Path) -> Queued:
    """Ids start again after a controller's reset, so a job that works in another folder is not ours."""
    done = ask("squeue", "--noheader", "--states=all", f"--jobs={job}", "--format=%T %r|%Z")
    if done.returncode and "Invalid job id" not in done.stderr:
        return Queued("UNREACHABLE")
    words, _, works_in = done.stdout.removesuffix("\n").partition("|")
    state, _, reason = words.strip().partition(" ")
    is_ours = not works_in or works_in in (os.path.realpath(folder), read_status(folder).folder)
    return Queued(state, reason) if state and is_ours else Queued("GONE")


@cached_for_call
def cluster_name() -> str:
    """Of the cluster that this machine's commands talk to. Empty if it does not say."""
    found = re.search(r"(?m)^ClusterName\s*=\s*(\S+)", ask("scontrol", "show", "config").stdout)
    return found[1] if found else ""


def is_elsewhere(handle: Handle) -> bool:
    """Clusters may share a disk, and so their run folders."""
    return bool(handle.host) and cluster_name() not in ("", handle.host)


def state(handle: Handle, folder: Path) -> State:
    status = read_status(folder)
    if status.exit is None:
        queued = ask_queue(handle.id, folder).state
        status = read_status(folder)  # it may have ended meanwhile
        if status.exit is None and (queued in ACTIVE or (queued == "GONE" and is_elsewhere(handle))):
            return "running" if status.host else "planned"
        if status.exit is None:
            return "interrupted" if queued == "CANCELLED" else "failed"
    return "interrupted" if status.signalled else "failed" if status.exit else "succeeded"


def condition(handle: Handle, folder: Path) -> str:
    """For `launch ps`, of a job that has not ended and that no launcher follows."""
    status = read_status(folder)
    if status.host:
        return "ready" if status.listening else "loading" if status.port else "running"
    if status.fetching:
        return f"waiting: fetching {status.fetching}"
    queued = ask_queue(handle.id, folder)
    return f"waiting: Slurm job {handle.id} is {queued}" if queued.state in QUEUED else "loading"


def url(handle: Handle, folder: Path) -> str | None:
    return read_status(folder).url
