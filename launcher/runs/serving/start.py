"""Wait for a server that is starting."""

import time

from launcher.core.errors import RunError
from launcher.core.plan import Plan
from launcher.runs.serving.client import Client, base_url
from launcher.runs.watch import Watch
from launcher.schedulers.key import server_key

HEALTH_SECONDS = 0.5


def wait_for_port(plan: Plan, watch: Watch) -> Client:
    assert plan.server is not None
    server, limit = plan.server, watch.spec.timeouts.start
    while True:
        watch.pause(HEALTH_SECONDS)
        watch.require_activity()
        if time.monotonic() - watch.began > limit:
            raise RunError(f"it was not ready within {limit:g} s (timeouts.start), {watch.where}")
        # Until the guardian has seen our own process listen, whatever answers there is another's.
        place = watch.job.place(server)
        if place and place.port in watch.listening and not watch.job.waiting():
            url = base_url(place.host, place.port, watch.spec)
            client = Client(url, server.model, watch.spec, server_key(watch.launch, watch.log.parent))
            if watch.during(client.is_healthy):
                return client
