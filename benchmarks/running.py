"""The cost of a real run: against the same job typed by hand, and for a sweep of seeds."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import costs, launch, report

from launcher.core.tables import WORKERS

JOB = "model=flux model.path=flux platform=cpu parallel=usp2 image.height=128 image.width=128 image.steps=4"

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    subprocess.run([sys.executable, WORKERS / "miniatures.py", "flux", folder / "flux"], check=True)
    dry = subprocess.check_output(launch(f"{JOB} --dry-run --json"), cwd=folder)
    plan = json.loads(dry)["runs"][0]["plan"]
    (folder / "job.json").write_text(plan["files"]["job.json"], encoding="utf-8")
    (process,) = plan["processes"]
    by_hand = ["env", *(f"{key}={value}" for key, value in process["env"].items()), *process["argv"]]
    commands = {"by hand": by_hand, "launch": launch(JOB), "8 seeds": launch(f"-m {JOB} image.seed=range(8)")}
    hand, one, eight = costs(commands, rounds=5, folder=folder).values()
report(
    {
        "launch / by hand": (one.seconds / hand.seconds, 1.1),
        "8 seeds / one run": (eight.seconds / one.seconds, 2),
    }
)
