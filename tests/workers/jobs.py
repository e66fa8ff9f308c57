"""Write jobs for a worker, run them under torchrun, and read what came of them."""

import json
import os
import re
import subprocess
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path

WORKERS = Path(__file__).parents[2] / "launcher" / "workers"
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "HF_HUB_OFFLINE": "1"}


def request(prompts, height, width, **fields):
    return {"prompts": prompts, "height": height, "width": width, "steps": 2, "seed": 7} | fields


def write_job(folder, family, parallel, requests, model="miniature", cut=False, **fields):
    folder.mkdir(parents=True, exist_ok=True)
    job = {
        "family": family,
        "model": str(model),
        "platform": "cpu",
        "dtype": "float32",
        "parallel": parallel,
        "rehearse": model == "miniature",
        "requests": [{"output": f"outputs/{number}"} | one for number, one in enumerate(requests)],
    }
    (folder / "job.json").write_text(json.dumps(job | fields))
    if cut:
        (folder / "cut").touch()
    return folder


def torchrun(processes, *arguments, python=sys.executable, cwd=None, env=None):
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return subprocess.run(
        [python, "-m", "torch.distributed.run", *rendezvous, f"--nproc-per-node={processes}", *arguments],
        cwd=cwd,
        env=os.environ | LOOPBACK | (env or {}),
        capture_output=True,
        text=True,
        check=False,
    )


def run_together(processes, folders, worker="run_diffusers", **options):
    script = Path(__file__).with_name("many_jobs.py")
    result = torchrun(processes, script, worker, *folders, **options)
    # Now and then, gloo corrupts the heap under the script's dispatch hook, even with none of our code.
    if result.returncode and re.search("SIGABRT|SIGSEGV", result.stderr):
        warnings.warn(f"a rank crashed, so its job is run once more:\n{result.stderr}", stacklevel=2)
        left = [folder for folder in folders if len(list(folder.glob("collectives.*"))) < processes]
        result = torchrun(processes, script, worker, *left, **options)
    assert result.returncode == 0, result.stderr  # Whole: the rank that failed first is at the top.


def events_in(text, kind):
    events = [json.loads(line.removeprefix("@launch ")) for line in text.splitlines() if "@launch" in line]
    return [event for event in events if event["event"] == kind]


@dataclass
class Outcome:
    """What `many_jobs.py` left in a job's folder."""

    folder: Path

    def read(self, name):
        return [path.read_text() for path in sorted(self.folder.glob(f"{name}.*"))]

    def events(self, kind):
        return events_in("".join(self.read("events")), kind)


def distance(path, expected):
    import numpy as np
    from PIL import Image

    with Image.open(path) as picture:
        assert picture.size == expected.size
        return np.abs(np.asarray(picture, dtype=int) - np.asarray(expected, dtype=int)).max()
