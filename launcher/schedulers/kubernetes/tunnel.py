"""A port on this machine that leads to a Service, made again whenever it drops."""

import re
import subprocess
import threading

from launcher.schedulers.kubernetes.kubectl import Kubectl, complaint, release

FORWARDING = re.compile(rb"Forwarding from 127\.0\.0\.1:(\d+)")
PAUSE_SECONDS = 3.0


class Tunnel(threading.Thread):
    def __init__(self, kubectl: Kubectl, service: str, port: int) -> None:
        super().__init__(daemon=True)
        self.kubectl, self.service, self.port = kubectl, service, port
        self.local: int | None = None  # it stays the same, since clients hold it
        self.trouble = ""  # from the moment that it drops, until it is open again
        self.closed, self.lock = threading.Event(), threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None
        self.start()

    def run(self) -> None:
        while process := self._open():
            with process:
                self.trouble = self._follow(process) or "kubectl port-forward has ended"
            self.closed.wait(PAUSE_SECONDS)

    def close(self) -> None:
        with self.lock:
            self.closed.set()
            if self.process:
                release(self.process)

    def _open(self) -> "subprocess.Popen[bytes] | None":
        words = (f"service/{self.service}", f"{self.local or ''}:{self.port}", "--address=127.0.0.1")
        with self.lock:
            if self.closed.is_set():
                return None
            self.process = self.kubectl.start("port-forward", *words, stderr=subprocess.STDOUT)
            return self.process

    def _follow(self, process: "subprocess.Popen[bytes]") -> str:
        """Gives its last words."""
        assert process.stdout
        said = ""
        for line in process.stdout:
            if found := FORWARDING.match(line):
                self.local, self.trouble = int(found[1]), ""
            elif not line.startswith(b"Handling connection"):
                said = complaint(line) or said
        return said
