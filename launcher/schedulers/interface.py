"""What the supervisor needs from a scheduler, and from a job that it has started."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct

from launcher.core.launch import Launch
from launcher.core.plan import Plan, Server
from launcher.core.site import Site
from launcher.core.spec import SchedulerName

# "unknown" is for a scheduler that keeps no account: of a process that has gone, or of manifests.
State = Literal["planned", "running", "succeeded", "failed", "interrupted", "unknown"]


class Handle(Struct, frozen=True):
    """Finds a submitted plan again, from any later process. The run folder stores it."""

    scheduler: SchedulerName
    id: str
    host: str = ""  # these two tell a local process from another that has its id
    started: float = 0.0
    others: tuple[tuple[int, float], ...] = ()  # the id and start of each further process
    marks: tuple[str, ...] = ()  # in the environment of whatever those have started
    applied: dict[str, Any] = {}  # in Kubernetes: the cluster, and what was applied there


class Place(NamedTuple):
    host: str  # as clients name it
    port: int
    tunnel: int | None = None  # a port on this machine that leads there, for the launcher's own requests


class Job(Protocol):
    """Started processes, wherever they are. All their output goes to LOG_FILE in the run folder."""

    def waiting(self) -> str | None:
        """Why it has not started yet, such as a queue. No time-out runs meanwhile."""

    def place(self, server: Server) -> Place | None:
        """Where one of the plan's servers is, once that is known.

        It gets no request before the log has a `listening` event with this port.
        """

    def poll(self) -> int | None:
        """The exit status once it has ended. Any node's failure ends it."""

    def lost(self, ready: bool) -> str | None:
        """Which of its parts has died, if it can tell. Once ready, peers get less patience."""

    def hurry(self) -> None:
        """Let a stop, whether begun or still to come, skip the wait for requests in flight."""

    def stop(self) -> None:
        """Let a server drain, end whatever is left, and wait for that. Safe to call again."""

    # A job that runs in a scheduler's own way may replace the rest.

    @property
    def started_plan(self) -> Plan | None:
        """The plan as it was started, where devices, ports or addresses were only chosen then."""
        return None

    @property
    def site(self) -> Site | None:
        """Where a further command can use the engine's interpreter, if not where the plan's first runs."""
        return None

    @property
    def advice(self) -> str:
        """How to reach its server from this machine, where the address alone does not do."""
        return ""

    def blame(self, part: str) -> None:
        """The part with this label has hung or lost a worker."""
        return

    def drop_failed_replica(self) -> bool:
        """Stop the replica that has failed, if the rest can serve without it."""
        return False

    def revive(self, handle: Handle) -> Handle:
        """Start the dropped replica again, and give the job's new handle."""
        return handle

    def hand_over(self) -> None:
        """The server is ready, and from now on its scheduler keeps it up."""
        return

    def leave(self) -> None:
        """End our own helpers, and let the job go on."""
        return


class Submission(NamedTuple):
    handle: Handle
    job: Job | None = None  # None where the launcher does not follow it
    notice: str = ""  # what the user needs to know in that case


class Scheduler(Protocol):
    """Each scheduler is a module with these functions."""

    def plan(self, launch: Launch) -> Plan:
        """The backend's plan, with the scheduler's own files and its command to submit them."""

    def submit(self, launch: Launch, plan: Plan, folder: Path) -> Submission:
        """Start, or hand over, a plan whose files are in the folder."""

    def state(self, handle: Handle, folder: Path) -> State: ...

    def stop(self, handle: Handle, folder: Path) -> None:
        """End it and wait for that, or raise RunError with what to do instead. Safe once it has ended."""


class Outliving(Protocol):
    """A scheduler whose jobs go on without a launcher may have any of these too, for `ps` and `logs`."""

    def condition(self, handle: Handle, folder: Path) -> str:
        """One of loading, ready, restarting and running, or "waiting: WHY"."""

    def url(self, handle: Handle, folder: Path) -> str | None: ...

    def logs(self, handle: Handle, folder: Path, follow: bool) -> Iterator[str]:
        """Its output, where that does not reach LOG_FILE."""
