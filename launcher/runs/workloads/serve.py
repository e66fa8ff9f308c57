"""`workload=serve`: stay up, and stop a server that has died or hung."""

from typing import NoReturn

from launcher.core.errors import RunError
from launcher.core.plan import ROUTER
from launcher.runs.run import Run
from launcher.runs.serving.routed import RouterClient
from launcher.runs.serving.watchdog import Unresponsive, Watchdog
from launcher.runs.watch import Watch
from launcher.runs.workloads.base import ReadyServer

# Seconds between checks. Fewer with several nodes, since /health stays 200 when another node dies.
ONE_NODE_SECONDS, SEVERAL_NODES_SECONDS, TROUBLED_SECONDS = 30, 2, 2


def serve(run: Run, server: ReadyServer) -> None:
    spec, watch = run.spec, server.watch
    if not spec.stays_up:
        return
    watch.enter("serving")
    if spec.in_pod:
        _leave_it_to_the_cluster(watch)
    watchdogs = _watchdogs(run, server)
    between = SEVERAL_NODES_SECONDS if spec.platform.nodes > 1 and not run.launch.roles else ONE_NODE_SECONDS
    while True:
        troubled = any(watchdog.troubles for watchdog in watchdogs.values())
        watch.pause(min(TROUBLED_SECONDS if troubled else between, spec.timeouts.request))
        for name, watchdog in watchdogs.items():
            try:
                watch.during(watchdog.check)
            except Unresponsive as problem:
                if name and spec.serve.replicas > 1:  # the others' requests are worth waiting for
                    watch.job.blame(name)
                else:
                    watch.job.hurry()
                raise Unresponsive(f"{name}: {problem}") if name else problem from None


def _watchdogs(run: Run, server: ReadyServer) -> dict[str, Watchdog]:
    """A replica gets requests of its own. Prefill and decode get theirs together, through the router."""
    client, probe, may_sleep = server.client, server.probe, run.launch.server.may_sleep_unseen(run.spec)
    if not isinstance(client, RouterClient):
        return {"": Watchdog(client, probe, may_sleep)}
    direct, routed = (None, probe) if client.decoders else (probe, None)
    engines = {name: Watchdog(engine, direct, may_sleep) for name, engine in client.engines.items()}
    return engines | {ROUTER: Watchdog(client, routed, may_sleep)}


def _leave_it_to_the_cluster(watch: Watch) -> NoReturn:
    """Its probes watch the server and restart it. Losing the way there is no fault of the server's."""
    watch.job.hand_over()
    while (status := watch.tick()[1]) is None:
        if watch.phase == "starting":
            watch.enter("serving")
    raise RunError(f"the server ended with status {status} {watch.where}")
