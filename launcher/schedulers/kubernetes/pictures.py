"""Bring a Job's pictures from its pod into the run folder."""

import time
from pathlib import Path, PurePosixPath

from launcher.core.files import write_atomically
from launcher.schedulers.kubernetes.kubectl import Kubectl, KubectlError

# A connection that drops can end `kubectl exec` early with status 0, so the size comes first.
SEND = 'wc -c < "$0" && cat "$0"'
TRIES, PAUSE_SECONDS = 5, 2.0
COPY_SECONDS = 300


def fetch(kubectl: Kubectl, pod: str, working_folder: str, path: str, folder: Path) -> None:
    name = PurePosixPath(path).name
    words = ("exec", pod, "--container=engine", "--", "sh", "-c", SEND, f"{working_folder}/outputs/{name}")
    for tries_left in reversed(range(TRIES)):
        try:
            size, _, data = kubectl(*words, seconds=COPY_SECONDS).partition(b"\n")
            if size.strip() != str(len(data)).encode():
                raise KubectlError("the copy was cut short")
        except KubectlError:
            if not tries_left:
                raise
            time.sleep(PAUSE_SECONDS)
        else:
            (folder / "outputs").mkdir(exist_ok=True)
            write_atomically(folder / "outputs" / name, data)
            return
