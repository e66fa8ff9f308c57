"""Write jobs for a worker, run them on several ranks, and read what came of them."""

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


def torchrun(processes, *arguments, cwd):
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    words = ["-m", "torch.distributed.run", *rendezvous, f"--nproc-per-node={processes}", *arguments]
    env = os.environ | LOOPBACK
    return subprocess.run([sys.executable, *words], cwd=cwd, env=env, capture_output=True, text=True)


def run_forked(script, processes, *arguments, python=sys.executable, env=None):
    """Run a script of this folder that ends in `forked_ranks.on_each_rank`."""
    words = [python, Path(__file__).with_name(script), str(processes), *arguments]
    env = os.environ | LOOPBACK | {"OMP_NUM_THREADS": "1"} | (env or {})
    return subprocess.run(words, env=env, capture_output=True, text=True)


def run_together(processes, folders, worker="run_diffusers", **options):
    result = run_forked("many_jobs.py", processes, worker, *folders, **options)
    # Now and then, gloo corrupts the heap under the script's dispatch hook, even with none of our code.
    if result.returncode and re.search("SIGABRT|SIGSEGV", result.stderr):
        warnings.warn(f"a rank crashed, so its job is run once more:\n{result.stderr}", stacklevel=2)
        left = [folder for folder in folders if len(list(folder.glob("collectives.*"))) < processes]
        result = run_forked("many_jobs.py", processes, worker, *left, **options)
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
