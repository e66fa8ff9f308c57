"""Wait for slow work for as long as the server shows signs of working."""

from collections.abc import Callable
from concurrent.futures import wait
from typing import TypeVar

from launcher.runs.serving.client import Client, TimedOut
from launcher.runs.watch import in_background

T = TypeVar("T")


def patiently(client: Client, requests: Callable[[], T]) -> T:
    """They may outlast timeouts.request, as long as the server goes on making tokens."""
    limit, work = client.spec.timeouts.request, client.work_so_far()
    answer = in_background(requests)
    while not wait([answer], limit).done:
        before, work = work, client.work_so_far()
        if work == before and not client.is_resting() and not answer.done():
            raise TimedOut(f"no answer, and no sign of work, for {limit:g} s (timeouts.request)")
    return answer.result()
