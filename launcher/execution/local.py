"""One process tree on this machine, under a guardian."""

import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from launcher.execution.guardian import end, is_alive
from launcher.execution.job import LOG_FILE
from launcher.plan import Process
from launcher.secrets import child_env

CENSUS_SECONDS = 1.0
# The titles that vLLM and vLLM-Omni give the processes that must outlive every request.
ENGINE_TITLE = re.compile(r"VLLM::|vLLM-Omni::|EngineCore|Worker", re.IGNORECASE)


class LocalJob:
    def __init__(self, process: Process, folder: Path, grace: float, output: int | None = None) -> None:
        self.grace = grace
        with (folder / LOG_FILE).open("ab") as log:
            self.guardian = subprocess.Popen(
                [sys.executable, "-m", "launcher.execution.guardian", str(grace), *process.argv],
                cwd=folder,
                env=child_env(process.env),
                stdin=subprocess.PIPE,
                stdout=output or log,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # so that Ctrl-C reaches the launcher alone
            )
        self.seen: set[psutil.Process] = set()  # to clean up after a guardian that was killed
        self.counted_at = time.monotonic()
        self.workers: dict[psutil.Process, str] | None = None

    def waiting(self) -> str | None:
        return None

    def host(self) -> str | None:
        return None

    def poll(self) -> int | None:
        if time.monotonic() - self.counted_at > CENSUS_SECONDS:
            self._count()
        return self.guardian.poll()

    def lost(self) -> str | None:
        if self.workers is None:
            self._count()
            self.workers = {}
            for process in self.seen:
                with suppress(psutil.Error, IndexError):
                    if ENGINE_TITLE.match(title := process.cmdline()[0]):
                        self.workers[process] = title.strip()
        return next((f"{title} (pid {p.pid})" for p, title in self.workers.items() if not is_alive(p)), None)

    def stop(self) -> None:
        if self.guardian.stdin:
            self.guardian.stdin.close()
        self.guardian.wait()
        end([process for process in self.seen if is_alive(process)], self.grace)

    def _count(self) -> None:
        self.counted_at = time.monotonic()
        if self.guardian.poll() is None:
            with suppress(psutil.Error):
                found = psutil.Process(self.guardian.pid).children(recursive=True)
                self.seen = set(found) | set(filter(is_alive, self.seen))
