"""How long a launch may take to stop."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # slow to import, and the guardian needs only `head_start`
    from launcher.core.launch import Launch

# The end of the grace, in which every process has had TERM. Until then only the top one has.
LAST_SECONDS = 5.0


def drain_seconds(launch: "Launch") -> float:
    """How long a server may go on with the requests in flight."""
    if not launch.backend.server:
        return 0.0
    return max(launch.server.drain_seconds(one.spec) for one in (launch, *launch.roles.values()))


def stop_grace(launch: "Launch") -> float:
    """The seconds from the first TERM to KILL."""
    drain, stop = drain_seconds(launch), launch.spec.timeouts.stop
    return drain + max(stop, 2 * LAST_SECONDS) if drain else stop


def head_start(grace: float) -> float:
    """The part of the grace in which the top process stops the others in its own order."""
    return grace - min(grace / 2, LAST_SECONDS)
