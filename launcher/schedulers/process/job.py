"""One process tree under a guardian: on this machine, or through a link on a host or in a container."""

import json
import os
import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from launcher.core.command import EVERYWHERE
from launcher.core.plan import Process, Server
from launcher.core.secrets import child_env
from launcher.schedulers import LOG_FILE
from launcher.schedulers.interface import Job, Place
from launcher.schedulers.process.guardian import HURRY
from launcher.schedulers.process.relay import LABEL_VARIABLE
from launcher.schedulers.process.tree import end

GUARDIAN, LINK = f"{__package__}.guardian", f"{__package__}.link"
MARK = "LAUNCH_JOB_ID"


class LocalJob(Job):
    """`files` are the plan's, for a host that lacks the folder. `wanted` come back from there at the end."""

    def __init__(
        self,
        process: Process,
        folder: Path,
        grace: float,
        output: int | None = None,
        *,
        label: str = "",
        files: Mapping[str, str] | None = None,
        wanted: Sequence[str] = (),
    ) -> None:
        self.grace, self.mark, self.label, self.call = grace, os.urandom(8).hex(), label, None
        self.folder = folder
        argv, env = [GUARDIAN, str(grace), *process.argv], process.env | {MARK: self.mark}
        if process.site.is_far:
            from launcher.schedulers.process.call import call_for

            self.call = call_for(process, folder, grace, f"launch-{self.mark}", files or {}, wanted)
            argv, env = [LINK], {}  # unmarked, since a runtime's helpers must be left to clean up
        with (folder / LOG_FILE).open("ab") as log:
            self.guardian = subprocess.Popen(
                [sys.executable, "-m", *argv],
                cwd=folder,
                env=child_env(env) | {LABEL_VARIABLE: label},
                stdin=subprocess.PIPE,
                stdout=output or log,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # so that Ctrl-C reaches the launcher alone
            )
        self.started = psutil.Process(self.guardian.pid).create_time()
        if self.call and self.guardian.stdin:
            with suppress(BrokenPipeError):
                self.guardian.stdin.write(json.dumps(self.call).encode() + b"\n")
                self.guardian.stdin.flush()

    def waiting(self) -> str | None:
        return None

    def place(self, server: Server) -> Place:
        return place_of(server)

    def poll(self) -> int | None:
        return self.guardian.poll()

    def lost(self, ready: bool) -> str | None:
        return None  # the guardian tells of a dead worker through the log

    def hurry(self) -> None:
        self.guardian.send_signal(HURRY)

    def begin_to_stop(self) -> None:
        if self.guardian.stdin:
            with suppress(BrokenPipeError):
                self.guardian.stdin.close()

    def stop(self) -> None:
        self.begin_to_stop()
        if self.guardian.wait() < 0:  # it was killed before it could clean up
            end_leftovers([self.guardian.pid], [self.mark], self.folder, self.grace)
            if self.call:
                from launcher.schedulers.process.link import remove_container

                remove_container(self.call["removal"])


def end_leftovers(sessions: Collection[int], marks: Collection[str], folder: Path, grace: float) -> None:
    """Of killed guardians. torchrun's ranks leave the session, and vLLM's workers overwrite their mark."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            in_session = os.getsid(process.pid) in sessions and folder.samefile(process.cwd())
            if in_session or process.environ().get(MARK) in marks:
                found.append(process.pid)
    end(found, grace)


def place_of(server: Server) -> Place:
    return Place("127.0.0.1" if server.host in EVERYWHERE else server.host, server.port)
