"""Follow a server: wait until it really answers, then do each run's workload on it."""

import time
from collections.abc import Callable
from functools import partial

from launcher.core.errors import RunError
from launcher.runs.batch import Finish
from launcher.runs.run import Run
from launcher.runs.serving.canary import prove_ready
from launcher.runs.serving.client import Client, base_url
from launcher.runs.serving.ready import ready_text
from launcher.runs.watch import Watch
from launcher.runs.workloads import workload_of
from launcher.runs.workloads.base import ReadyServer
from launcher.runs.workloads.generate import PromptsFailed
from launcher.schedulers.key import server_key

HEALTH_SECONDS = 0.5


def follow_server(
    runs: list[Run], watch: Watch, finish: Finish, fail: Callable[[Run, RunError], None]
) -> None:
    first = runs[0]
    if first.spec.cluster.rank:  # a follower has no port: it lives until it is stopped
        watch.enter("serving for the head node")
        while True:
            watch.require_server()
    client = _wait_for_port(first, watch)
    watch.enter("answering a first request")
    watch.ready = True
    proof = watch.during(partial(prove_ready, client, first.launch))
    ready = {"ready_seconds": round(time.monotonic() - watch.began, 1), "proof": proof.text}
    watch.observer.say(ready_text(client, first, proof, workload_of(first).stays_up))
    for position, run in enumerate(runs):
        run.metrics |= ready
        try:
            workload_of(run).perform(run, ReadyServer(client, watch, proof.probe, position))
        except PromptsFailed as problem:
            fail(run, problem)
        else:
            finish(run)


def _wait_for_port(run: Run, watch: Watch) -> Client:
    assert run.plan is not None and run.plan.server is not None
    server, limit = run.plan.server, run.spec.timeouts.start
    while True:
        watch.pause(HEALTH_SECONDS)
        watch.require_activity()
        if time.monotonic() - watch.began > limit:
            raise RunError(f"it was not ready within {limit:g} s (timeouts.start), {watch.where}")
        # Until the guardian has seen our own process listen, whatever answers there is another's.
        if watch.listening and not watch.job.waiting():
            url = base_url(server.host, watch.job.port() or server.port, run.spec, watch.job.host())
            client = Client(url, server.model, run.spec, server_key(run.launch, watch.log.parent))
            if watch.during(client.is_healthy):
                return client
