"""The pods' output, each line once, across lost connections and restarted containers."""

import re
import threading
import time
from collections.abc import Callable
from contextvars import copy_context

from launcher.schedulers.kubernetes.kubectl import Kubectl, release
from launcher.schedulers.kubernetes.sight import Pod
from launcher.schedulers.process.relay import EVENT_START, LONGEST_LINE, redacted

STAMP = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)) ")
Writer = Callable[[Pod, str], None]


class Stream(threading.Thread):
    """One `kubectl logs`, from the line after `stamp`."""

    def __init__(self, kubectl: Kubectl, pod: Pod, flags: list[str], stamp: str, write: Writer) -> None:
        super().__init__(daemon=True)
        self.pod, self.stamp, self.write, self.context = pod, stamp, write, copy_context()
        self.follows = "--follow" in flags
        since = [f"--since-time={stamp}"] if stamp else []
        self.process = kubectl.start("logs", pod.name, "--container=engine", "--timestamps", *flags, *since)
        self.start()

    @property
    def is_complete(self) -> bool:
        return not self.follows and self.process.returncode == 0

    def run(self) -> None:
        assert self.process.stdout
        seen = self.stamp  # kubectl starts at the whole second
        with self.process:
            while line := self.process.stdout.readline(LONGEST_LINE).decode(errors="replace"):
                if stamped := STAMP.match(line):
                    if stamped[1] <= seen:
                        continue
                    self.stamp, line = stamped[1], line[stamped.end() :]
                for part in filter(None, re.split(f"(?={EVENT_START.pattern})", line.rstrip("\n"))):
                    self.context.run(lambda text: self.write(self.pod, redacted(text) + "\n"), part)
            self.process.wait()


class Streams:
    def __init__(self, kubectl: Kubectl, write: Writer, follow: bool = True) -> None:
        self.kubectl, self.write, self.follow = kubectl, write, follow
        self.streams: dict[tuple[str, int], Stream] = {}  # by pod, and the restarts before that container

    def update(self, pods: list[Pod]) -> None:
        """Read each container that has started, and is not being read."""
        for pod in pods:
            if pod.restarts:
                self._read(pod, pod.restarts - 1, ["--previous"])
            if pod.is_running or pod.has_ended:
                self._read(pod, pod.restarts, ["--follow"] if pod.is_running and self.follow else [])
        present = {(pod.uid, pod.restarts - back) for pod in pods for back in (0, 1)}
        self.streams = {key: one for key, one in self.streams.items() if key in present or one.is_alive()}

    @property
    def has_broken(self) -> bool:
        """A container has ended, or its connection has."""
        return any(one.follows and not one.is_alive() for one in self.streams.values())

    def finish(self, pods: list[Pod], seconds: float) -> None:
        """Wait for all that has been printed so far."""
        deadline, self.follow = time.monotonic() + seconds, False
        self.close()
        self._join(deadline)
        self.update(pods)
        self._join(deadline)

    def close(self) -> None:
        for stream in list(self.streams.values()):
            release(stream.process)

    def _join(self, deadline: float) -> None:
        for stream in self.streams.values():
            stream.join(max(0.0, deadline - time.monotonic()))

    def _read(self, pod: Pod, restarts: int, flags: list[str]) -> None:
        last = self.streams.get((pod.uid, restarts))
        if not (last and (last.is_alive() or last.is_complete)):
            stamp = last.stamp if last else ""
            self.streams[pod.uid, restarts] = Stream(self.kubectl, pod, flags, stamp, self.write)
