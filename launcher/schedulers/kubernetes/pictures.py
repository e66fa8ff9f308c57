"""Follow a Job, and bring its pictures from the pod into the run folder."""

import time
from pathlib import Path, PurePosixPath

from launcher.core.files import write_atomically
from launcher.schedulers.kubernetes.kubectl import Kubectl, KubectlError
from launcher.schedulers.kubernetes.pod import FINISHED, working_folder
from launcher.schedulers.kubernetes.sight import Pod, Workload
from launcher.schedulers.kubernetes.units import Unit
from launcher.schedulers.process.relay import find_event

# A connection that drops can end `kubectl exec` early with status 0, so the size comes first.
SEND = 'wc -c < "$0" && cat "$0"'
PAUSES = (1, 2, 4, 8, 15, 30, 60)  # seconds before each further try
COPY_SECONDS = 300


class Pictures:
    def __init__(self, kubectl: Kubectl, unit: Unit, folder: Path) -> None:
        self.kubectl, self.source, self.target = (
            kubectl,
            f"{working_folder(unit)}/outputs",
            folder / "outputs",
        )
        self.has_begun = self.has_finished = False
        self.problem: str | None = None
        self.claim = unit.launch.spec.kubernetes.claim
        kept = f"They are in {self.source}, on the claim {self.claim}."
        self.whereabouts = kept if self.claim else "They go with the pod. Set kubernetes.claim to keep them."

    def take(self, pod: Pod, line: str) -> None:
        """Before the line reaches the log, so that a picture is here when the log says that it was made."""
        event = found[1] if (found := find_event(line)) else {}
        if event.get("event") == "output" and not self.problem:
            try:
                self._fetch(pod.name, PurePosixPath(event["path"]).name)
            except (KubectlError, OSError) as problem:
                self.problem = f"cannot fetch the pictures: {problem}. {self.whereabouts}"
        self.has_begun |= event.get("event") == "step"
        self.has_finished |= event.get("event") == FINISHED

    def failure(self, job: Workload) -> str | None:
        if pod := next((pod for pod in job.pods if pod.phase == "Failed"), None):
            return f"the Job failed: pod {pod.name} ({pod.ending})"
        if failed := job.condition("Failed"):
            return f"the Job failed: {failed.get('message')}"
        if job.condition("Complete") and not self.has_finished:
            return f"the Job ended before its pictures were fetched. {self.whereabouts}"
        # With a claim, the Job is worth finishing.
        return self.problem if self.has_finished or not self.claim else None

    def is_done(self, job: Workload) -> bool:
        return self.has_finished and all(pod.phase == "Succeeded" for pod in job.pods if pod.rank)

    def _fetch(self, pod: str, name: str) -> None:
        words = ("exec", pod, "--container=engine", "--", "sh", "-c", SEND, f"{self.source}/{name}")
        for pause in (*PAUSES, None):
            try:
                size, _, data = self.kubectl(*words, seconds=COPY_SECONDS).partition(b"\n")
                if size.strip() != str(len(data)).encode():
                    raise KubectlError("the copy was cut short")
            except KubectlError:
                if pause is None:
                    raise
                time.sleep(pause)
            else:
                self.target.mkdir(exist_ok=True)
                write_atomically(self.target / name, data)
                return
