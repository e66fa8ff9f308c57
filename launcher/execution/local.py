"""One process tree on this machine, under a guardian."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from launcher.execution.guardian import end, is_alive
from launcher.execution.job import LOG_FILE
from launcher.plan import Process
from launcher.secrets import child_env

MARK = "LAUNCH_JOB_ID"
# The titles that vLLM and vLLM-Omni give the processes that must outlive every request.
ENGINE_TITLE = re.compile(r"VLLM::|vLLM-Omni::|EngineCore|Worker", re.IGNORECASE)


class LocalJob:
    def __init__(self, process: Process, folder: Path, grace: float, output: int | None = None) -> None:
        self.grace, self.mark = grace, os.urandom(8).hex()
        with (folder / LOG_FILE).open("ab") as log:
            self.guardian = subprocess.Popen(
                [sys.executable, "-m", "launcher.execution.guardian", str(grace), *process.argv],
                cwd=folder,
                env=child_env(process.env) | {MARK: self.mark},
                stdin=subprocess.PIPE,
                stdout=output or log,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # so that Ctrl-C reaches the launcher alone
            )
        self.workers: dict[psutil.Process, str] | None = None

    def waiting(self) -> str | None:
        return None

    def host(self) -> str | None:
        return None

    def poll(self) -> int | None:
        return self.guardian.poll()

    def lost(self) -> str | None:
        if self.workers is None:
            self.workers = {}
            for process in filter(self._is_ours, psutil.process_iter()):
                with suppress(psutil.Error, IndexError):
                    if ENGINE_TITLE.match(title := process.cmdline()[0]):
                        self.workers[process] = title.strip()
        return next((f"{title} (pid {p.pid})" for p, title in self.workers.items() if not is_alive(p)), None)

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
