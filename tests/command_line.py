"""Run `launch` as a user would, and see what it leaves behind."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

LAUNCH = Path(sys.executable).with_name("launch")
SUPERVISOR = "launcher.runs.services.supervisor"


def until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


class CommandLine:
    def __init__(self, folder):
        self.folder, self.env, self.started = folder, dict(os.environ), []
        self.state = tempfile.TemporaryDirectory(prefix="launch-state-")
        self.env["XDG_STATE_HOME"] = self.state.name

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill()
            process.wait()
        for supervisor in self.supervisors():
            with suppress(psutil.Error):
                supervisor.kill()
        until(lambda: not self.engine_processes(), 60)
        self.state.cleanup()

    def __call__(self, *words, status=0, stdin=""):
        done = subprocess.run(
            [LAUNCH, *map(str, words)],
            cwd=self.folder,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert status == 1 or "Traceback" not in done.stderr
        return done

    def runs(self, *words, status=0):
        return json.loads(self(*words, "--json", status=status).stdout)["runs"]

    def start(self, *words):
        """In the background. Its standard error is `self.said()`."""
        with (self.folder / "said.txt").open("a") as said:
            process = subprocess.Popen(
                [LAUNCH, *map(str, words)], cwd=self.folder, env=self.env, stdout=said, stderr=said
            )
        self.started.append(process)
        return process

    def said(self):
        return (self.folder / "said.txt").read_text()

    def wait_for(self, text):
        until(lambda: text in self.said() or self.started[-1].poll() is not None)
        assert text in self.said(), self.said()

    def engine_processes(self):
        """Whatever lives in this test's run folders: guardians, engines and their children."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if Path(process.cwd()).is_relative_to(self.folder / "runs"):
                    found.append(process)
        return found

    def supervisors(self):
        """Those of the runs that this test has detached."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                words = process.cmdline()
                if SUPERVISOR in words[2:3] and Path(words[3]).is_relative_to(self.folder):
                    found.append(process)
        return found

    def process_named(self, text):
        """The youngest engine process whose command holds the text."""

        def named():
            with suppress(psutil.Error):
                return [p for p in self.engine_processes() if text in " ".join(p.cmdline())]

        return max(until(named), key=lambda process: (process.create_time(), process.pid))

    def record(self):
        (path,) = self.folder.glob("runs/*/run.json")
        return json.loads(path.read_text())
