"""What became of an applied run that no launcher follows."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

from launcher.schedulers import LOG_FILE
from launcher.schedulers.interface import Handle, State
from launcher.schedulers.kubernetes.applied import Applied, applied_by
from launcher.schedulers.kubernetes.kubectl import COMMAND_SECONDS, KubectlError
from launcher.schedulers.kubernetes.sight import Pod, Sight, look
from launcher.schedulers.kubernetes.streams import Streams
from launcher.schedulers.kubernetes.waits import why_waiting

GLANCE_SECONDS = 10
LOOK_SECONDS = 3


class Glance(NamedTuple):
    state: State
    condition: str = ""


def glance(handle: Handle, folder: Path) -> Glance:
    if not (applied := applied_by(handle)):
        return Glance("unknown")
    try:
        sight = None if applied.is_deleted(folder) else look(applied, GLANCE_SECONDS)
    except KubectlError as problem:
        return Glance("running", f"unknown: {' '.join(str(problem).split())}")
    if not (sight and sight.workloads):
        return Glance("interrupted")
    first = sight.workloads[0]
    if first.condition("Failed"):
        return Glance("failed")
    if first.condition("Complete"):  # nobody fetched its pictures
        return Glance("interrupted")
    live = [pod for workload in sight.workloads for pod in workload.live]
    if wait := why_waiting(sight, applied.kubectl):
        return Glance(
            "running" if any(pod.is_running for pod in live) else "planned", f"waiting: {wait.reason}"
        )
    if first.is_job or sight.is_ready:
        return Glance("running", "running" if first.is_job else "ready")
    crashed = any((pod.restarts or pod.has_ended) and not pod.is_ready for pod in live)
    return Glance("running", "restarting" if crashed else "loading")


def lines(handle: Handle, folder: Path, follow: bool) -> Iterator[str]:
    """The pods' output, or what the launcher kept where the pods have none."""
    applied = applied_by(handle)
    sight = look(applied) if applied and not applied.is_deleted(folder) else Sight([], False)
    if not any(pod.is_running or pod.has_ended or pod.restarts for pod in sight.pods):
        with suppress(FileNotFoundError), (folder / LOG_FILE).open(encoding="utf-8", errors="replace") as log:
            yield from log
    if applied and sight.workloads:
        if wait := why_waiting(sight, applied.kubectl):
            yield f"kubernetes: {wait.reason}\n"
        yield from _from_pods(applied, sight.pods, follow)


def _from_pods(applied: Applied, pods: list[Pod], follow: bool) -> Iterator[str]:
    printed: SimpleQueue[str] = SimpleQueue()
    streams = Streams(applied.kubectl, lambda pod, line: printed.put(pod.label + line), follow)
    try:
        while follow:
            streams.update(pods)
            until = time.monotonic() + LOOK_SECONDS
            with suppress(Empty):
                while (left := until - time.monotonic()) > 0:
                    yield printed.get(timeout=left)
            with suppress(KubectlError):
                sight = look(applied)
                pods = sight.pods
                follow = any(
                    not (one.condition("Failed") or one.condition("Complete")) for one in sight.workloads
                )
        streams.finish(pods, COMMAND_SECONDS)
        while not printed.empty():
            yield printed.get()
    finally:
        streams.close()
