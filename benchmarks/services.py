"""The cost of `launch ps` after 1,000 runs, and of an idle supervisor. The engine is the tests' stand-in."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from measure import costs, launch, report

from launcher.facts.ports import free_port

STAND_IN = Path(__file__).resolve().parents[1] / "tests/stand_in/server.py"
PAST_RUNS, LIVE_RUNS, IDLE_SECONDS = 1000, 3, 65  # long enough for two rounds of the watchdog


def stand_in(site: Path) -> Path:
    for name, release in {"vllm": "0.30.0", "torch": "2.13.0", "transformers": "5.14.0"}.items():
        (about := site / f"{name}-{release}.dist-info").mkdir(parents=True)
        (about / "METADATA").write_text(f"Name: {name}\nVersion: {release}\n", "utf-8")
    (python := site / "python").write_text(
        f'#!/bin/sh\nexport PYTHONPATH="{site}"\n[ "$1" = -c ] && exec "{sys.executable}" -S "$@"\n'
        f'exec "{sys.executable}" "{STAND_IN}" "$@"\n',
        "utf-8",
    )
    python.chmod(0o755)
    return python


def detach(name: str, python: Path, folder: Path) -> Path:
    words = f"model=smollm2 platform=cpu engine.python={python} serve.name={name} serve.port={free_port()}"
    done = subprocess.run(launch(f"{words} --detach --json"), cwd=folder, capture_output=True, check=True)
    return Path(json.loads(done.stdout)["runs"][0]["dir"])


def copy_as_past_runs(run: Path, state: Path) -> None:
    """With an entry in the index for each, which is more than real runs leave."""
    (entry,) = state.rglob("ended/past.json")
    for number in range(1, PAST_RUNS):
        shutil.copytree(run, f"{run}-{number}")
        shutil.copy(entry, entry.with_stem(f"past-{number}"))


def idle_cost(run: Path) -> tuple[float, float]:
    """The per cent of a core and the resident megabytes of a supervisor and its guardian."""
    supervisor = psutil.Process(json.loads((run / "service.json").read_bytes())["owner"]["pid"])
    ours = [supervisor, *supervisor.children()]
    before = sum(sum(one.cpu_times()[:2]) for one in ours)
    time.sleep(IDLE_SECONDS)
    used = sum(sum(one.cpu_times()[:2]) for one in ours) - before
    return 100 * used / IDLE_SECONDS, sum(one.memory_info().rss for one in ours) / 1e6


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    os.environ["XDG_STATE_HOME"] = str(folder / "state")
    python, live = stand_in(folder / "site"), list[Path]()
    past = detach("past", python, folder)
    subprocess.run(launch("stop past"), check=True, stdout=subprocess.DEVNULL)
    copy_as_past_runs(past, folder / "state")
    try:
        for number in range(LIVE_RUNS):
            live.append(detach(f"live-{number}", python, folder))
        assert len(json.loads(subprocess.check_output(launch("ps --json")))["runs"]) == LIVE_RUNS
        commands = {"dry run": launch("model=flux platform=npu parallel=usp4 --dry-run"), "ps": launch("ps")}
        dry, ps = costs(commands, rounds=15, folder=folder).values()
        share, megabytes = idle_cost(live[0])
    finally:
        subprocess.run([*launch("stop past"), *live], stdout=subprocess.DEVNULL)
report(
    {
        "ps after 1,000 runs / dry run": (ps.seconds / dry.seconds, 2),
        "idle supervisor and guardian, % of a core": (share, 1),
        "idle supervisor and guardian, MB": (megabytes, 100),
    }
)
