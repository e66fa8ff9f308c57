"""One look at a run's workloads and pods."""

from datetime import datetime
from typing import NamedTuple

from launcher.schedulers.kubernetes.applied import OWNER, Applied
from launcher.schedulers.kubernetes.kubectl import COMMAND_SECONDS
from launcher.schedulers.kubernetes.pod import Manifest
from launcher.schedulers.kubernetes.workloads import CHECKSUM, COMPONENT, LOG_LABEL, templates_of

TIME = "%Y-%m-%dT%H:%M:%SZ"
RANK_LABEL = "leaderworkerset.sigs.k8s.io/worker-index"
RANK_ANNOTATION = "batch.kubernetes.io/job-completion-index"


class Pod:
    def __init__(self, found: Manifest) -> None:
        self.metadata, self.spec, self.status = (
            found.get(part, {}) for part in ("metadata", "spec", "status")
        )
        self.name: str = self.metadata["name"]
        self.uid: str = self.metadata.get("uid", self.name)
        self.annotations: dict[str, str] = self.metadata.get("annotations", {})
        self.phase: str = self.status.get("phase", "Pending")
        self.is_leaving = "deletionTimestamp" in self.metadata
        statuses = self.status.get("containerStatuses", ())  # a cluster may add containers of its own
        self.container: Manifest = next((one for one in statuses if one.get("name") == "engine"), {})
        self.restarts: int = self.container.get("restartCount", 0)
        self.state: Manifest = self.container.get("state", {})
        self.waiting: Manifest = self.state.get("waiting", {})

    @property
    def rank(self) -> int:
        return int(
            self.metadata.get("labels", {}).get(RANK_LABEL) or self.annotations.get(RANK_ANNOTATION, 0)
        )

    @property
    def is_router(self) -> bool:
        return self.metadata.get("labels", {}).get(COMPONENT) == "router"

    @property
    def label(self) -> str:
        """What its lines in the log start with."""
        text = self.annotations.get(LOG_LABEL, "").replace("{rank}", str(self.rank))
        return f"[{text}] " if text else ""

    @property
    def is_running(self) -> bool:
        return "running" in self.state or (self.phase == "Running" and not self.state)

    @property
    def is_ready(self) -> bool:
        return self.condition("Ready").get("status") == "True"

    @property
    def has_ended(self) -> bool:
        """Of its latest container."""
        backs_off = self.waiting.get("reason") == "CrashLoopBackOff"
        return "terminated" in self.state or backs_off or self.phase in ("Succeeded", "Failed")

    @property
    def ending(self) -> str:
        last = self._last_end
        parts = [
            f"exit status {last['exitCode']}" if "exitCode" in last else "",
            *(one.get(field) for one in (last, self.status) for field in ("reason", "message")),
            self.waiting.get("reason"),
        ]
        return ", ".join(part.strip() for part in parts if part and part != "Error") or "no reason given"

    @property
    def last_seconds(self) -> float:
        """How long the last container to end had run."""
        began, ended = (self._last_end.get(field) for field in ("startedAt", "finishedAt"))
        if not (began and ended) or began.startswith("1970"):  # it never started
            return 0.0
        return (datetime.strptime(ended, TIME) - datetime.strptime(began, TIME)).total_seconds()

    @property
    def _last_end(self) -> Manifest:
        return self.state.get("terminated") or self.container.get("lastState", {}).get("terminated") or {}

    def condition(self, kind: str) -> Manifest:
        return condition_of(self.status, kind)


class Workload(NamedTuple):
    found: Manifest
    pods: list[Pod]  # of its present templates

    @property
    def name(self) -> str:
        return self.found["metadata"]["name"]

    @property
    def is_job(self) -> bool:
        return self.found["kind"] == "Job"

    @property
    def live(self) -> list[Pod]:
        """A ReplicaSet keeps the failed pods that it has replaced."""
        return [pod for pod in self.pods if not pod.is_leaving and (self.is_job or pod.phase != "Failed")]

    @property
    def is_whole(self) -> bool:
        spec = self.found["spec"]
        return len(self.live) >= (
            spec.get("leaderWorkerTemplate", {}).get("size") or spec.get("parallelism", 1)
        )

    @property
    def is_ready(self) -> bool:
        return self.is_whole and all(pod.is_ready for pod in self.live)

    def condition(self, kind: str) -> Manifest:
        """Empty unless it holds."""
        found = condition_of(self.found.get("status", {}), kind)
        return found if found.get("status") == "True" else {}


class Sight(NamedTuple):
    workloads: list[Workload]  # none once they are deleted
    is_replaced: bool  # a newer run has taken the name

    @property
    def pods(self) -> list[Pod]:
        return [pod for workload in self.workloads for pod in workload.pods]

    @property
    def is_ready(self) -> bool:
        return bool(self.workloads) and all(workload.is_ready for workload in self.workloads)


def condition_of(status: Manifest, kind: str) -> Manifest:
    return next((one for one in status.get("conditions", ()) if one.get("type") == kind), {})


def look(applied: Applied, seconds: float = COMMAND_SECONDS) -> Sight:
    # The Service shows a newer run even where that has another kind of workload.
    found = applied.kubectl.get(f"{applied.workloads},services,pods", applied.selector, seconds=seconds)
    pods = [Pod(one) for one in found if one.get("kind") == "Pod"]
    owners = [(one["metadata"].get("labels", {}).get(OWNER), one) for one in found]
    ours = [one for run, one in owners if run == applied.run and templates_of(one)]
    workloads = [Workload(one, [pod for pod in pods if _is_of(pod, one)]) for one in ours]
    return Sight(workloads, not ours and any(run not in (None, applied.run) for run, _ in owners))


def _is_of(pod: Pod, workload: Manifest) -> bool:
    """The pods of an earlier run take a while to go."""
    if workload["kind"] == "Job":
        return any(
            one["uid"] == workload["metadata"]["uid"] for one in pod.metadata.get("ownerReferences", ())
        )
    marks = [template["metadata"].get("annotations", {}) for template in templates_of(workload)]
    return any(CHECKSUM in mark and mark.items() <= pod.annotations.items() for mark in marks)
