"""Why a run's pods have not started."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Literal, NamedTuple

from launcher.core.secrets import scrub_log
from launcher.schedulers.kubernetes.kubectl import Kubectl, KubectlError
from launcher.schedulers.kubernetes.pod import Manifest
from launcher.schedulers.kubernetes.sight import Pod, Sight, Workload

# hopeless: the run fails. stuck: it fails after timeouts.start. queued: it waits for as long as it takes.
Outlook = Literal["hopeless", "stuck", "queued"]
OUTLOOKS: tuple[Outlook, ...] = ("hopeless", "stuck", "queued")
PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff")
BAD_IMAGES = ("InvalidImageName", "ErrImageNeverPull")
NO_SUCH_IMAGE = re.compile(r": not found|manifest unknown|access denied|unauthorized|code = NotFound", re.I)
BUSY = re.compile(r"Insufficient |Too many pods|exceeded quota")


class Wait(NamedTuple):
    reason: str
    outlook: Outlook = "stuck"


def why_waiting(sight: Sight, kubectl: Kubectl) -> Wait | None:
    """The worst of the reasons."""
    inquiry = _Inquiry(kubectl)
    waits = [inquiry.of_pod(pod) for one in sight.workloads for pod in one.live if _waits(pod)]
    waits += [inquiry.of_owner(one) for one in sight.workloads if not one.is_whole]
    if not waits:
        return None
    reason, outlook = min(waits, key=lambda wait: OUTLOOKS.index(wait.outlook))
    return Wait(scrub_log(" ".join(reason.split())), outlook)


def _waits(pod: Pod) -> bool:
    return not (pod.is_running or pod.has_ended)


def _refusal(text: str) -> Wait:
    return Wait(text, "queued" if BUSY.search(text) else "stuck")


class _Inquiry:
    def __init__(self, kubectl: Kubectl) -> None:
        self.kubectl = kubectl
        self.absent_claims: dict[str, bool] = {}

    @cached_property
    def warnings(self) -> list[Manifest]:
        """The newest first."""
        with suppress(KubectlError):
            return sorted(
                self.kubectl.get("events", "--field-selector=type=Warning"), key=_time, reverse=True
            )
        return []

    def of_pod(self, pod: Pod) -> Wait:
        name, scheduled = f"pod {pod.name}", pod.condition("PodScheduled")
        if scheduled.get("reason") == "SchedulingGated":
            return Wait(f"{name} is Pending in a queue (SchedulingGated)", "queued")
        if scheduled.get("status") == "False":
            return _refusal(f"{name} is Pending, {scheduled.get('reason')}: {scheduled.get('message')}")
        if not (pod.spec.get("nodeName") or pod.waiting):
            claim = self._absent_claim(pod)
            why = f"the claim {claim} does not exist" if claim else "no scheduler has given it a node"
            return Wait(f"{name} is Pending: {why}")
        reason, message = pod.waiting.get("reason", ""), pod.waiting.get("message", "")
        if reason in PULL_FAILURES + BAD_IMAGES:
            hopeless = reason in BAD_IMAGES or NO_SUCH_IMAGE.search(message)
            text = f"{name} cannot pull its image ({reason}): {message}"
            fix = ". Check the image's name, and kubernetes.pull_secrets."
            return Wait(text + fix, "hopeless") if hopeless else Wait(text)
        if message:
            return Wait(f"{name} cannot start ({reason}): {message}")
        # A failed scheduling is past, now that it has a node.
        ours = [one for one in self.warnings if one.get("involvedObject", {}).get("uid") == pod.uid]
        if event := next((one for one in ours if one.get("reason") != "FailedScheduling"), None):
            return Wait(f"{name} is starting, after {event.get('reason')}: {event.get('message')}")
        return Wait(f"{name} is Pending on its node, which pulls the image and mounts the volumes")

    def of_owner(self, workload: Workload) -> Wait:
        name = f"{workload.found['kind']} {workload.name}"
        if workload.found["spec"].get("suspend"):
            return Wait(f"{name} is suspended in a queue", "queued")
        refusal = workload.condition("ReplicaFailure") or self._failed_creation(workload)
        if refusal:
            # Each try has a pod name of its own, which would make it a new reason.
            message = re.sub(r'pods "[^"]*" is ', "", refusal.get("message", ""))
            return _refusal(f"{name} cannot make its pods: {message}")
        return Wait(f"{name} has not made its pods yet")

    def _failed_creation(self, workload: Workload) -> Manifest:
        """A LeaderWorkerSet's StatefulSets are named after it."""
        since = workload.found["metadata"].get("creationTimestamp", "")
        for event in self.warnings:
            owner = event.get("involvedObject", {}).get("name")
            is_ours = owner in (workload.name, f"{workload.name}-0") and _time(event) >= since
            if is_ours and event.get("reason") == "FailedCreate":
                return event
        return {}

    def _absent_claim(self, pod: Pod) -> str | None:
        for volume in pod.spec.get("volumes", ()):
            if claim := volume.get("persistentVolumeClaim", {}).get("claimName"):
                if claim not in self.absent_claims:
                    with suppress(KubectlError):
                        self.absent_claims[claim] = not self.kubectl.get("persistentvolumeclaims", claim)
                if self.absent_claims.get(claim):
                    return claim
        return None


def _time(event: Manifest) -> str:
    return event.get("lastTimestamp") or event.get("eventTime") or ""
