"""`workload=serve`: stay up, and stop a server that has died or hung."""

from launcher.runs.run import Run
from launcher.runs.serving.watchdog import Unresponsive, Watchdog
from launcher.runs.workloads.base import ReadyServer

# Seconds between checks. Fewer with several nodes, since /health stays 200 when another node dies.
ONE_NODE_SECONDS, SEVERAL_NODES_SECONDS, TROUBLED_SECONDS = 30, 2, 2


def serve(run: Run, server: ReadyServer) -> None:
    if not run.spec.stays_up:
        return
    watch = server.watch
    watchdog = Watchdog(server.client, server.probe, run.launch.server.may_sleep_unseen(run.spec))
    watch.enter("serving")
    between = SEVERAL_NODES_SECONDS if run.spec.platform.nodes > 1 else ONE_NODE_SECONDS
    while True:
        watch.pause(min(TROUBLED_SECONDS if watchdog.troubles else between, run.spec.timeouts.request))
        try:
            watch.during(watchdog.check)
        except Unresponsive:
            watch.job.hurry()
            raise
