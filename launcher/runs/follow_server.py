"""Follow a server: wait until it really answers, then do each run's workload on it."""

import time
from collections.abc import Callable
from functools import partial

from launcher.core.errors import RunError
from launcher.core.plan import Plan
from launcher.runs.rehearsal.conduct import Rehearsal
from launcher.runs.rehearsal.pictures import PictureRehearsal
from launcher.runs.run import Run
from launcher.runs.serving.canary import Proof, judges_answers, prove_ready
from launcher.runs.serving.client import Client, RequestFailed
from launcher.runs.serving.probes import CHAT, COMPLETION, STAGED_CHAT
from launcher.runs.serving.ready import ready_text
from launcher.runs.serving.routed import RouterClient, prove_routed
from launcher.runs.serving.start import wait_for_port
from launcher.runs.serving.tools import tool_call_problem
from launcher.runs.watch import Watch
from launcher.runs.workloads import workload_of
from launcher.runs.workloads.base import ReadyServer
from launcher.runs.workloads.generate import PromptsFailed

Finish = Callable[[Run], None]
Fail = Callable[[Run, RunError], None]
TUNNEL_SECONDS = 1.0


def follow_server(runs: list[Run], watch: Watch, on_ready: Finish, finish: Finish, fail: Fail) -> None:
    first = runs[0]
    assert first.plan is not None
    if first.spec.cluster.rank:  # a follower has no port: it lives until it is stopped
        watch.enter("serving for the head node")
        while True:
            watch.require_server()
    client, proof = _proven(first.plan, watch)
    ready = {"ready_seconds": round(time.monotonic() - watch.began, 1), "proof": proof.text}
    ready |= _try_a_tool_call(client, watch, proof)
    watch.observer.say(ready_text(client, first, proof, watch.job.advice))
    engines = client.engines.values() if isinstance(client, RouterClient) else [client]
    servers = [
        {"role": role.name, "url": one.url} for role, one in zip(first.plan.engines, engines, strict=True)
    ]
    for run in runs:
        run.metrics |= ready
        run.url, run.servers = client.url, servers
        on_ready(run)
    server = ReadyServer(client, watch, proof.probe, 0)
    (_rehearse if first.spec.rehearse else _work)(runs, server, finish, fail)


def _proven(plan: Plan, watch: Watch) -> tuple[Client, Proof]:
    while True:
        client = wait_for_port(plan, watch)
        watch.enter("answering a first request")
        watch.ready = True
        try:
            if isinstance(client, RouterClient):
                return client, watch.during(partial(prove_routed, client, watch.launch))
            return client, watch.during(partial(prove_ready, client, watch.launch))
        except RequestFailed:
            if not client.place.tunnel:
                raise
            watch.pause(TUNNEL_SECONDS)
            if not watch.job.waiting():  # else it was the tunnel that failed, and the job makes a new one
                raise


def _work(runs: list[Run], server: ReadyServer, finish: Finish, fail: Fail) -> None:
    for position, run in enumerate(runs):
        try:
            workload_of(run)(run, server._replace(earlier_runs=position))
        except PromptsFailed as problem:
            fail(run, problem)
        else:
            finish(run)


def _rehearse(runs: list[Run], server: ReadyServer, finish: Finish, fail: Fail) -> None:
    """No run has succeeded before the last comparison, and that needs the server's devices."""
    kind = PictureRehearsal if server.watch.launch.backend.has_worker else Rehearsal
    rehearsal, worked = kind(server.client, server.watch, server.probe), list[Run]()
    for run in runs:
        run.metrics["rehearsal"] = rehearsal.report
    rehearsal.push()
    _work(runs, server, worked.append, fail)
    try:
        rehearsal.finish()
    except RunError as problem:
        for run in worked:
            fail(run, problem)
    else:
        for run in worked:
            finish(run)


def _try_a_tool_call(client: Client, watch: Watch, proof: Proof) -> dict[str, object]:
    """The metrics to add. A model may simply decline to call a tool, so this only warns."""
    launch, probe = watch.launch, proof.probe
    parser = launch.server.tool_parser(launch)
    judged = judges_answers(launch) and proof.answered
    if not (parser and judged and probe and probe in (COMPLETION, CHAT, STAGED_CHAT)):
        return {}
    if problem := watch.during(partial(tool_call_problem, client, parser, **probe.limits)):
        watch.observer.warn(problem)
    return {"tool_call": problem or "parsed"}
