"""Requests to our own image server. Its defaults are the launch's, and its /health tells of a hang."""

from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from launcher.runs.serving.client import (
    FOREVER_SECONDS,
    GENERATIONS,
    Busy,
    Client,
    Refused,
    RequestFailed,
    TimedOut,
    uploads,
)
from launcher.runs.serving.probes import PICTURE_EDIT, Probe
from launcher.runs.watch import in_background

T = TypeVar("T")
HEALTH_SECONDS = 2.0
SMALL = {"size": "128x128", "num_inference_steps": 2, "n": 1}
PICTURE = Probe("a picture", GENERATIONS, {"prompt": "a red fox"}, SMALL, cheap=False)
EDIT = replace(PICTURE_EDIT, limits=SMALL)
# Some pipelines cannot make so small a picture, or take so few steps. All can do as the launch says.
PROBES = (PICTURE, EDIT, replace(PICTURE, limits={"n": 1}), replace(EDIT, limits={"n": 1}))


def while_healthy(client: Client, requests: Callable[[], T]) -> T:
    """They may outlast timeouts.request, as long as the server goes on taking steps."""
    answer = in_background(requests)
    while not wait([answer], HEALTH_SECONDS).done:
        health = client.get(client.health_route, client.spec.timeouts.request)
        if not (health and health.is_success) and not answer.done():
            raise TimedOut(health.text if health else "no answer to /health (timeouts.request)")
    return answer.result()


def picture(client: Client, probe: Probe, **fields: Any) -> bytes:
    """For an edit, the launch's own media go before the probe's."""
    files = (uploads(client.spec) or probe.files()) if probe.upload or client.spec.media else None
    return client.first_picture(probe.body | fields, files, FOREVER_SECONDS)


def answered_probe(client: Client) -> Probe:
    """The first that gives a picture. The server itself turns down one that is black or holds NaN."""
    failures = []
    for probe in PROBES:
        try:
            while_healthy(client, partial(picture, client, probe, **probe.limits))
        except (Busy, TimedOut):
            raise
        except RequestFailed as failure:
            failures.append(failure)
        else:
            return probe
    broken = [failure for failure in failures if not isinstance(failure, Refused)]
    raise broken[-1] if broken else Refused("; ".join(map(str, failures[-2:])))
