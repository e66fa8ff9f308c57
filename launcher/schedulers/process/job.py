"""One process tree on this machine, under a guardian."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from launcher.core.command import EVERYWHERE
from launcher.core.plan import Process, Server
from launcher.core.secrets import child_env
from launcher.schedulers import LOG_FILE
from launcher.schedulers.interface import Handle, Place
from launcher.schedulers.process.guardian import HURRY, end, is_alive

GUARDIAN = "launcher.schedulers.process.guardian"
MARK = "LAUNCH_JOB_ID"
CENSUS_SECONDS = 1.0
# The titles that vLLM and vLLM-Omni give the processes that must outlive every request.
ENGINE_TITLE = re.compile(r"(VLLM|vLLM-Omni)::\w*(EngineCore|Worker)")


class LocalJob:
    def __init__(self, process: Process, folder: Path, grace: float, output: int | None = None) -> None:
        self.grace, self.mark = grace, os.urandom(8).hex()
        with (folder / LOG_FILE).open("ab") as log:
            self.guardian = subprocess.Popen(
                [sys.executable, "-m", GUARDIAN, str(grace), *process.argv],
                cwd=folder,
                env=_environment(process) | {MARK: self.mark},
                stdin=subprocess.PIPE,
                stdout=output or log,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # so that Ctrl-C reaches the launcher alone
            )
        self.started = psutil.Process(self.guardian.pid).create_time()
        self.workers: dict[psutil.Process, str] = {}
        self.counted_at = 0.0

    def waiting(self) -> str | None:
        return None

    def place(self, server: Server) -> Place:
        return Place("127.0.0.1" if server.host in EVERYWHERE else server.host, server.port)

    def poll(self) -> int | None:
        return self.guardian.poll()

    def lost(self, ready: bool) -> str | None:
        if time.monotonic() - self.counted_at > CENSUS_SECONDS and self.guardian.poll() is None:
            self.counted_at = time.monotonic()
            for process in psutil.Process(self.guardian.pid).children(recursive=True):
                if title := _engine_title(process):
                    self.workers[process] = title
        return next((f"{title} (pid {p.pid})" for p, title in self.workers.items() if not is_alive(p)), None)

    def hurry(self) -> None:
        self.guardian.send_signal(HURRY)

    def stop(self) -> None:
        if self.guardian.stdin:
            self.guardian.stdin.close()
        if self.guardian.wait() < 0:  # it was killed before it could clean up
            end(list(filter(self._is_ours, psutil.process_iter())), self.grace)

    def _is_ours(self, process: psutil.Process) -> bool:
        """torchrun's ranks leave the session, and vLLM's workers overwrite their environment."""
        try:
            return os.getsid(process.pid) == self.guardian.pid or process.environ().get(MARK) == self.mark
        except (psutil.Error, OSError):
            return False


def guardian_of(handle: Handle) -> psutil.Process | None:
    """The handle's guardian process, or None if it has ended or another process has reused its id."""
    with suppress(psutil.Error):
        process = psutil.Process(int(handle.id))
        # Start times shift a little when the clock is set.
        same = handle.host == socket.gethostname() and abs(process.create_time() - handle.started) < 2
        if same and is_alive(process) and GUARDIAN in process.cmdline():
            return process
    return None


def stop_guardian(handle: Handle) -> None:
    if guardian := guardian_of(handle):
        with suppress(psutil.NoSuchProcess):
            guardian.terminate()
        while is_alive(guardian):
            time.sleep(0.05)


def _environment(process: Process) -> dict[str, str]:
    """Engines call tools that lie beside their interpreter, as FlashInfer calls ninja."""
    env, tools = child_env(process.env), process.argv[0].rpartition("/")[0]
    folders = os.get_exec_path(env)
    return env | {"PATH": os.pathsep.join([tools, *folders])} if tools and tools not in folders else env


def _engine_title(process: psutil.Process) -> str | None:
    """A fork carries its parent's title and may end at any time, so it does not count."""
    with suppress(psutil.Error, IndexError):
        title, above = process.cmdline()[0].strip(), psutil.Process(process.ppid()).cmdline()[0].strip()
        if ENGINE_TITLE.match(title) and not above.startswith(title) and "::Worker" not in above:
            return title
    return None
