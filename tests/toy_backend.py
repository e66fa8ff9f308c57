"""A whole backend in one file. Its engine fills each image with one shade of grey."""

import json

from launcher.api import Backend
from launcher.core.command import PastedCommand, Reading
from launcher.core.findings import error
from launcher.core.plan import Plan, Process, Rank, Role
from launcher.core.recipe import Route
from launcher.rules.base import Topic

ENGINE = """
import json, os, sys, time
from pathlib import Path
from PIL import Image

def report(event, **fields):
    print("@launch", json.dumps({"event": event, **fields}), flush=True)

report("phase", name="generating")
time.sleep(float(os.environ.get("TOY_SECONDS", 0)))
Path("outputs").mkdir(exist_ok=True)
for index, prompt in enumerate(json.loads(Path("prompts.json").read_text())):
    path = f"outputs/{index:04d}.png"
    Image.new("L", (8, 8), int(sys.argv[2])).save(path)
    report("output", request=0, prompt=index, path=path, seconds=0.1, seconds_per_step=0.1)
report("done", request=0, peak_memory_gib=0)
"""
rule = Topic(topic="Toy", kind="own", backends=("toy",))


@rule("toy-shade")
def shade_in_range(launch):
    """A shade is one byte."""
    if (shade := int(launch.args.get("shade", 0))) > 255:
        yield error(f"--shade {shade} is above 255", "Use 255 for white.", {"engine.args.shade": 255})


def plan(launch):
    argv = (launch.python, "toy.py", "--shade", str(launch.args.get("shade", 0)))
    worker = Role("worker", (Process(0, argv, dict(launch.spec.env)),), (Rank(0, 0, "cpu", {}),))
    return Plan((worker,), {"toy.py": ENGINE, "prompts.json": json.dumps(launch.spec.prompts)})


def read(command, versions):
    model, args = {"name": "flux", "family": "flux", "path": "toy/flux"}, {"shade": int(command.argv[-1])}
    return Reading({"backend": "toy", "model": model, "engine": {"args": args}}, PastedCommand("toy"))


TOY = Backend(
    name="toy",
    packages=lambda spec: ("pillow",),
    plan=plan,
    routes={"flux": Route("toy", ("cpu",), axes=(), evidence="run in the tests")},
    recognises=lambda command: "toy.py" in command.argv,
    read=read,
    rule_modules=(__name__,),
)
