"""Follow a Job, and bring its pictures from the pod into the run folder."""

import time
from pathlib import Path, PurePosixPath

from launcher.schedulers import INDEX_FILE
from launcher.schedulers.kubernetes.kubectl import Kubectl, KubectlError
from launcher.schedulers.kubernetes.pod import FINISHED, working_folder
from launcher.schedulers.kubernetes.sight import Pod, Workload
from launcher.schedulers.kubernetes.units import Unit
from launcher.schedulers.outputs import enter_in_index, keep_output
from launcher.schedulers.process.relay import Event, find_event

# A connection that drops can end `kubectl exec` early with status 0, so the size comes first.
# The file is followed by its entry in the index.
SEND = 'wc -c < "$0" && cat "$0" && tail -c "+$2" "$1" | head -c "$3"'
PAUSES = (1, 2, 4, 8, 15, 30, 60)  # seconds before each further try
COPY_SECONDS = 300


class Pictures:
    def __init__(self, kubectl: Kubectl, unit: Unit, folder: Path) -> None:
        self.kubectl, self.folder = kubectl, folder
        self.source, self.index = (f"{working_folder(unit)}/{name}" for name in ("outputs", INDEX_FILE))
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
                self._fetch(pod.name, event)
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

    def _fetch(self, pod: str, output: Event) -> None:
        name, (start, length) = PurePosixPath(output["path"]).name, output.get("entry", (0, 0))
        places = (f"{self.source}/{name}", self.index, str(start + 1), str(length))
        words = ("exec", pod, "--container=engine", "--", "sh", "-c", SEND, *places)
        for pause in (*PAUSES, None):
            try:
                size, _, data = self.kubectl(*words, seconds=COPY_SECONDS).partition(b"\n")
                if size.strip() != str(len(data) - length).encode():
                    raise KubectlError("the copy was cut short")
            except KubectlError:
                if pause is None:
                    raise
                time.sleep(pause)
            else:
                keep_output(self.folder / "outputs" / name, data[: int(size)])
                enter_in_index(self.folder, data[int(size) :])
                return
