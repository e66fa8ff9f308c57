"""The machines that the kills happen on, and all that a run can leave there."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from command_line import LAUNCH
from engines.loopback_podman import Podman, loopback_podman
from engines.loopback_ssh import NAMES, Hosts, ssh_hosts
from stand_in_python import stand_in_python

from launcher.facts.ports import free_port

MARK = "KILLS_RIG"  # a variable of everything that a run starts
PROMPTS = ("--prompt", "a", "--prompt", "b", "--prompt", "c")
SMALL = {"_class_name": "FluxTransformer2DModel", "num_attention_heads": 4, "attention_head_dim": 8}


class Rig:
    def __init__(self, home: Path, hosts: Hosts, podman: Podman) -> None:
        self.home, self.hosts, self.podman, self.folder = home, hosts, podman, home / "trial"
        self.seconds: dict[tuple[str, str], float] = {}  # of a run that nothing disturbs
        (home / "engine").mkdir()
        self.python = stand_in_python(home / "engine")
        (home / "small.json").write_text(json.dumps(SMALL | {"num_layers": 1}))
        own = {MARK: str(home), "TMPDIR": str(self.folder / "tmp"), "XDG_STATE_HOME": str(home / "state")}
        self.env = os.environ | podman.settings | own | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(home / "hf")}
        self.env["HOME"] = str(home)
        for name in NAMES:
            hosts.profile(name, "\n".join(f"export {key}={value}" for key, value in podman.settings.items()))

    def start(self, place: str, work: str) -> subprocess.Popen[bytes]:
        shutil.rmtree(self.folder, ignore_errors=True)
        (self.folder / "tmp").mkdir(parents=True)
        words = ["platform=cpu", f"+env.{MARK}={self.home}"]
        if work == "pictures":
            words += ["model=flux", f"model.config={self.home}/small.json", "parallel=usp2", *PROMPTS]
            words += ["+env.SECONDS_EACH=1"]
        else:
            words += ["model=smollm2", "serve.canary=false", "parallel.pp=2", f"serve.port={free_port()}"]
            words += PROMPTS if work == "answers" else ()
        words += self.podman.overrides(self.python) if "podman" in place else [f"engine.python={self.python}"]
        words += self.hosts.overrides() if "ssh" in place else []
        with (self.folder / "said.txt").open("w") as said:
            return subprocess.Popen([LAUNCH, *words], cwd=self.folder, env=self.env, stdout=said, stderr=said)

    def said(self) -> str:
        return (self.folder / "said.txt").read_text()

    def record(self) -> dict:
        return next((json.loads(path.read_text()) for path in self.folder.glob("runs/*/run.json")), {})

    def listed(self, verb: str) -> list[dict]:
        done = subprocess.run([LAUNCH, verb, "--json"], cwd=self.folder, env=self.env, capture_output=True)
        return json.loads(done.stdout or '{"runs": []}')["runs"]

    def processes(self, *texts: str) -> list[psutil.Process]:
        """Those that a run started, wherever they are, with any of the texts in their command."""
        found = []
        on_hosts = self.hosts.processes()
        for one in psutil.process_iter():
            with suppress(psutil.Error):
                ours = one in on_hosts or one.environ().get(MARK) == str(self.home)
                if ours and any(text in " ".join(one.cmdline()) for text in texts or [""]):
                    found.append(one)
        return found

    def engines(self) -> list[psutil.Process]:
        return self.processes("stand_in/server.py", "stand_in/worker.py")

    def leftovers(self) -> list[str]:
        found = []
        for one in self.processes():
            with suppress(psutil.Error):
                found.append(f"process {one.pid}: {' '.join(one.cmdline())[:150]}")
        folders = (self.folder / "tmp", *(self.hosts.home(name) / "tmp" for name in NAMES))
        found += [f"temporary {path}" for folder in folders for path in folder.iterdir()]
        return found + [f"container {name}" for name in self.podman.containers()]

    def clear(self) -> None:
        """So that one kill's fault is not counted again for the next."""
        for one in self.processes():
            with suppress(psutil.Error):
                one.kill()
        self.podman("rm", "--all", "--force", "--time=0")
        for name in NAMES:
            shutil.rmtree(self.hosts.home(name) / "tmp")
            (self.hosts.home(name) / "tmp").mkdir()


@contextmanager
def rig() -> Iterator[Rig]:
    with (
        tempfile.TemporaryDirectory(prefix="kills-") as home,
        ssh_hosts() as hosts,
        loopback_podman() as podman,
    ):
        made = Rig(Path(home), hosts, podman)
        try:
            yield made
        finally:
            made.clear()
