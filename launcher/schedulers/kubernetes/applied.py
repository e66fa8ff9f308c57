"""What a run has applied, as its handle records it, and how to delete that."""

import time
from contextlib import suppress
from pathlib import Path

import msgspec

from launcher.core.errors import RunError
from launcher.schedulers.interface import Handle
from launcher.schedulers.kubernetes.kubectl import Kubectl, KubectlError
from launcher.schedulers.kubernetes.pod import Manifest
from launcher.schedulers.kubernetes.workloads import CHECKSUM, INSTANCE, templates_of

DELETED_FILE = ".deleted"  # in the run folder. It spares later calls to the cluster
OWNER = "launch/run"  # the label that names the last run to apply an object
LEADER_WORKER_SETS = "leaderworkersets.leaderworkerset.x-k8s.io"
WORKLOADS = {"Deployment": "deployments.apps", "Job": "jobs.batch", "LeaderWorkerSet": LEADER_WORKER_SETS}
RESOURCES = WORKLOADS | {"Service": "services", "ConfigMap": "configmaps", "Secret": "secrets"}
KUBELET_SECONDS = 10  # from the end of a pod's grace until its node has reported that
POLL_SECONDS = 0.5


class Applied(msgspec.Struct, frozen=True):
    kubectl: Kubectl
    name: str
    run: str  # the value of OWNER
    kinds: tuple[str, ...]
    grace: float
    url: str | None  # the server's

    @property
    def workloads(self) -> str:
        return ",".join(WORKLOADS[kind] for kind in self.kinds if kind in WORKLOADS)

    @property
    def selector(self) -> str:
        """All under its name, whichever run applied it."""
        return f"--selector={INSTANCE}={self.name}"

    @property
    def handle(self) -> Handle:
        return Handle("kubernetes", self.name, applied=msgspec.to_builtins(self))

    def is_deleted(self, folder: Path) -> bool:
        with suppress(OSError):
            return (folder / DELETED_FILE).read_bytes() == self.run.encode()
        return False

    def mark_deleted(self, folder: Path) -> None:
        with suppress(OSError):
            (folder / DELETED_FILE).write_bytes(self.run.encode())


def applied_by(handle: Handle) -> Applied | None:
    """None where only the manifests were written."""
    with suppress(msgspec.ValidationError):
        return msgspec.convert(handle.applied, Applied)
    return None


def delete(applied: Applied, folder: Path) -> None:
    """Deletes only what no newer run has taken over, and waits for the pods to go."""
    resources = ",".join(RESOURCES[kind] for kind in applied.kinds)
    try:
        applied.kubectl("delete", resources, f"{applied.selector},{OWNER}={applied.run}", "--wait=false")
        if not _has_gone(applied, applied.grace + KUBELET_SECONDS):
            kill_pods(applied)
            if not _has_gone(applied, KUBELET_SECONDS):
                raise KubectlError("its pods are still there")
    except KubectlError as problem:
        raise RunError(
            f"{applied.name} may still be in the cluster: {problem}\nTry again with: launch stop {folder}"
        ) from None
    applied.mark_deleted(folder)


def kill_pods(applied: Applied) -> None:
    """Ends the grace of those that are being deleted."""
    pods = [one["metadata"] for one in applied.kubectl.get("pods", applied.selector)]
    if names := [pod["name"] for pod in pods if "deletionTimestamp" in pod]:
        applied.kubectl("delete", "pods", *names, "--force", "--ignore-not-found", "--wait=false")


def _has_gone(applied: Applied, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    resources = f"{applied.workloads},pods" + ",replicasets.apps" * ("Deployment" in applied.kinds)
    while left := applied.kubectl.get(resources, applied.selector):
        owners = {one["metadata"]["labels"].get(OWNER) for one in left if one["kind"] in WORKLOADS}
        # Another run, or another program, may have the same instance label.
        if owners - {applied.run} or not any(map(_is_from_launch, left)):
            break
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def _is_from_launch(found: Manifest) -> bool:
    return any(CHECKSUM in one["metadata"].get("annotations", {}) for one in (found, *templates_of(found)))
