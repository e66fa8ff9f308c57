"""Follow applied objects. A thread asks the cluster, so that a slow answer holds nothing up."""

import shlex
import threading
import time
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path

from launcher.core.plan import Server
from launcher.core.site import Site
from launcher.schedulers.interface import Job, Place
from launcher.schedulers.kubernetes.applied import Applied, delete, kill_pods
from launcher.schedulers.kubernetes.crashes import Crashes
from launcher.schedulers.kubernetes.journal import Journal
from launcher.schedulers.kubernetes.kubectl import KubectlError
from launcher.schedulers.kubernetes.pictures import Pictures
from launcher.schedulers.kubernetes.pod import in_environment
from launcher.schedulers.kubernetes.sight import Pod, Sight, look
from launcher.schedulers.kubernetes.streams import Streams
from launcher.schedulers.kubernetes.tunnel import Tunnel
from launcher.schedulers.kubernetes.units import Unit
from launcher.schedulers.kubernetes.waits import Wait, why_waiting

# The API server is shared, so it is asked less often as a state lasts.
QUICKEST_SECONDS, SLOWEST_SECONDS, SERVING_SECONDS = 0.5, 10.0, 30.0
LAST_LINES_SECONDS = 10


class KubernetesJob(Job):
    def __init__(self, applied: Applied, units: list[Unit], folder: Path) -> None:
        self.applied, self.units, self.folder = applied, units, folder
        self.spec = units[-1].launch.spec
        self.sight = Sight([], False)
        self.wait: Wait | None = Wait(f"{applied.name} has been applied")
        self.exit: int | None = None
        self.crashes, self.crashed = Crashes(self.spec.serve.restarts), ""
        self.tunnels: dict[str, Tunnel] = {}
        self.pictures = None if units[0].role.server else Pictures(applied.kubectl, units[0], folder)
        self.is_serving = False
        self.changed_at = self.unstuck_at = self.waited_at = time.monotonic()
        self.closed, self.journal = threading.Event(), Journal(folder)
        self.streams = Streams(applied.kubectl, self._take)
        self.journal.say(f"applied {applied.name} in the namespace {applied.kubectl.namespace}")
        threading.Thread(target=copy_context().run, args=(self._follow,), daemon=True).start()

    @property
    def advice(self) -> str:
        kubectl, unit = self.applied.kubectl, self.units[-1]
        assert unit.role.server
        words = ("port-forward", f"service/{unit.service}", str(unit.role.server.port))
        return f"That address is for pods. From here: {shlex.join(kubectl.argv(words))}"

    @property
    def site(self) -> Site:
        """The first engine's pod, for a load test. As for ssh, a name and a shell line come last."""
        unit = self.units[0]
        pod = next((pod.name for pod in self._pods_of(unit) if not pod.rank), unit.name)
        shell = (*in_environment(unit), "sh", "-c", 'eval "$1"', pod)
        return Site(tuple(self.applied.kubectl.argv(("exec", "-i", pod, "--container=engine", "--", *shell))))

    def waiting(self) -> str | None:
        if self.wait:
            return self.wait.reason
        down = [one for one in list(self.tunnels.values()) if one.trouble]
        if down and not self.is_serving:
            return f"the tunnel to {down[0].service} is closed: {down[0].trouble}"
        return None

    def place(self, server: Server) -> Place | None:
        unit = next(unit for unit in self.units if unit.role.server == server)
        service = unit.service
        if not self._pods_of(unit) or not all(pod.is_ready for pod in self._pods_of(unit)):
            return None
        if service not in self.tunnels:
            self.tunnels[service] = Tunnel(self.applied.kubectl, service, server.port)
            self.journal.announce("listening", port=server.port)
        local = self.tunnels[service].local
        return Place(self.applied.kubectl.host_of(service), server.port, local) if local else None

    def poll(self) -> int | None:
        return self.exit

    def lost(self, ready: bool) -> str | None:
        return None if self.is_serving else self.crashed or None

    def hand_over(self) -> None:
        """The server has answered. From here on the cluster restarts it, and no crash ends the run."""
        self.is_serving = True
        self._close_tunnels()

    def hurry(self) -> None:
        with suppress(KubectlError):
            kill_pods(self.applied)

    def leave(self) -> None:
        """Stop following, and delete nothing."""
        self.closed.set()
        self._close_tunnels()
        self.streams.close()

    def stop(self) -> None:
        if self.closed.is_set():
            return
        self.closed.set()
        try:
            if self.sight.is_replaced:
                self.applied.mark_deleted(self.folder)
            else:
                delete(self.applied, self.folder)
        finally:
            self.leave()
            self.exit = 1 if self.exit is None else self.exit

    def _pods_of(self, unit: Unit) -> list[Pod]:
        return [pod for one in self.sight.workloads if one.name == unit.name for pod in one.live]

    def _close_tunnels(self) -> None:
        for tunnel in list(self.tunnels.values()):
            tunnel.close()

    def _follow(self) -> None:
        while self.exit is None and not self.closed.is_set():
            try:
                self._look()
            except KubectlError as problem:
                self._waits(Wait(f"the cluster does not answer: {' '.join(str(problem).split())}", "queued"))
            except Exception as problem:  # else the run would wait for ever for this thread
                self._waits(wait := Wait(f"kubectl's answer cannot be read: {problem!r}"))
                self._limit(wait)
            looked_at = time.monotonic()
            slowest = SERVING_SECONDS if self.is_serving else SLOWEST_SECONDS
            pause = min((looked_at - self.changed_at) / 10, slowest)
            while not self.closed.wait(QUICKEST_SECONDS):
                is_news = self.streams.has_broken or (self.pictures and self.pictures.has_finished)
                if time.monotonic() - looked_at >= (min(pause, 2) if is_news else pause):
                    break

    def _look(self) -> None:
        sight = look(self.applied)
        if self.closed.is_set():
            return
        self.sight, name = sight, self.applied.name
        if not sight.workloads:
            self._fail(f"a newer run has replaced {name}" if sight.is_replaced else f"{name} was deleted")
            return
        self.streams.update(sight.pods)
        wait = why_waiting(sight, self.applied.kubectl)
        if self.pictures:
            if failure := self.pictures.failure(sight.workloads[0]):
                self._fail(failure)
                return
            if self.pictures.is_done(sight.workloads[0]):
                self.exit = 0
        elif not self.is_serving and (pod := self.crashes.culprit(sight)):
            self.streams.finish(sight.pods, LAST_LINES_SECONDS)
            self.crashed = f"pod {pod.name} ({pod.ending})"
        elif self.is_serving and not (wait or sight.is_ready):
            wait = Wait(f"the cluster is restarting {name}", "queued")
        self._waits(wait)
        self._limit(wait)

    def _waits(self, wait: Wait | None) -> None:
        if wait != self.wait:
            self.wait, self.changed_at = wait, time.monotonic()
            if wait:
                self.journal.say(wait.reason)

    def _limit(self, wait: Wait | None) -> None:
        now, limit = time.monotonic(), self.spec.timeouts.start
        reason, outlook = wait or (self.waiting(), "stuck")
        if self.is_serving or not reason or outlook == "queued":
            self.unstuck_at = now
        elif outlook == "hopeless":
            self._fail(reason)
        elif now - self.unstuck_at > limit:
            self._fail(f"it did not start within {limit:g} s (timeouts.start): {reason}")
        self.waited_at = now if reason else self.waited_at
        # From here, a pod that downloads weights looks like one that hangs.
        is_working = self.is_serving or (self.pictures and self.pictures.has_begun)
        if not is_working and now - self.waited_at < limit:
            self.journal.touch()

    def _fail(self, reason: str) -> None:
        self.streams.finish(self.sight.pods, LAST_LINES_SECONDS)
        self.journal.announce("failed", reason=reason, final=True)
        self.exit = 1

    def _take(self, pod: Pod, line: str) -> None:
        if self.pictures:
            self.pictures.take(pod, line)
        self.journal.write(pod.label + line)
