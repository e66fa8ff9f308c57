"""Let unchanged programs take turns at one step each, by pausing them, so that noise meets them all alike."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil


class Contender:
    def __init__(self, argv: list[str], folder: Path) -> None:
        self.folder = folder
        self.seconds: list[float] = []  # of each step but the first
        with (folder / "log.txt").open("w") as log:
            self.process = subprocess.Popen(argv, cwd=folder, stdout=subprocess.PIPE, stderr=log, text=True)
        self.ranks: list[psutil.Process] = []

    def next_event(self, kind: str) -> dict[str, Any]:
        for line in self.process.stdout or ():
            if (
                line.startswith("@launch ")
                and (event := json.loads(line[len("@launch ") :]))["event"] == kind
            ):
                return event
        sys.exit(f"{self.folder.name} ended early:\n{(self.folder / 'log.txt').read_text()[-3000:]}")

    def reach_first_step(self) -> None:
        self.next_event("step")
        own = psutil.Process(self.process.pid)
        self.ranks = own.children() or [own]
        self.pause()

    def take_step(self) -> None:
        began = time.perf_counter()
        self.resume()
        self.next_event("step")
        self.seconds.append(time.perf_counter() - began)
        self.pause()

    def pause(self) -> None:
        for rank in self.ranks:
            rank.suspend()

    def resume(self) -> None:
        for rank in self.ranks:
            rank.resume()

    def end(self) -> None:
        if self.process.poll() is None:
            for rank in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    rank.kill()
            self.process.kill()
        self.process.wait()
