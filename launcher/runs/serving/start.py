"""Wait for a server that is starting."""

import time
from typing import TypeVar

from launcher.core.errors import RunError
from launcher.core.plan import Plan, Server
from launcher.runs.serving.client import Client
from launcher.runs.serving.routed import RouterClient
from launcher.runs.watch import Watch
from launcher.schedulers.key import server_key

HEALTH_SECONDS = 0.5
Kind = TypeVar("Kind", bound=Client)


def wait_for_port(plan: Plan, watch: Watch) -> Client:
    assert plan.server is not None
    if len(plan.roles) == 1:
        return _healthy(Client, plan.server, watch)
    engines = {plan.name_of(one): _healthy(Client, one.server, watch) for one in plan.engines if one.server}
    router = _healthy(RouterClient, plan.server, watch)
    router.engines = engines
    return router


def _healthy(kind: type[Kind], server: Server, watch: Watch) -> Kind:
    limit = watch.spec.timeouts.start
    while True:
        # Until the guardian has seen our own process listen, whatever answers there is another's.
        place = watch.job.place(server)
        if place and place.port in watch.listening and not watch.job.waiting():
            client = kind(place, server.model, watch.spec, server_key(watch.launch, watch.log.parent))
            if watch.during(client.is_healthy):
                return client
        watch.pause(HEALTH_SECONDS)
        watch.require_activity()
        if time.monotonic() - watch.began > limit:
            raise RunError(f"it was not ready within {limit:g} s (timeouts.start), {watch.where}")
