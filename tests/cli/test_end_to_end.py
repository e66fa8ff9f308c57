"""The command line with real torch, on the CPU."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from launcher.core.tables import CONF, WORKERS

pytestmark = pytest.mark.slow
SMALL = ("platform=cpu", "image.height=112", "image.width=144", "image.steps=2")


@pytest.fixture(scope="module")
def flux(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a 'small' 模型")
    subprocess.run([sys.executable, WORKERS / "miniatures.py", "flux", folder], check=True)
    return ("model=flux", f"model.path={folder}", *SMALL)


def test_the_demo(cli):
    shown = cli("model=flux", "platform=cpu", "parallel=usp4", "--rehearse").stdout
    assert "matches one process" in shown and "noise" in shown


def test_a_sweep_of_layouts_and_seeds(cli, flux):
    done = cli("-m", *flux, "parallel=single,ring2", "image.seed=1,2", "--json")
    folder, runs = Path(json.loads(done.stdout)["dir"]), json.loads(done.stdout)["runs"]
    with (folder / "results.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 4 and all(
        float(row["distance"]) < 0.1 < float(row["peak_memory_gib"]) for row in rows
    )
    assert (folder / "report.html").read_text().count("<img") == len(rows)
    first, second = (Path(run["outputs"][0]).read_bytes() for run in runs[:2])
    (alone,) = cli.runs(*flux, "image.seed=2")
    assert Path(alone["outputs"][0]).read_bytes() == second != first


def test_two_runs_at_once_and_a_dying_rank(cli, flux):
    doomed = cli.start(*flux, "parallel=usp2", "image.steps=1000", "image.height=512")
    cli.wait_for("generating")
    rank = cli.process_named("-u " + str(WORKERS))
    assert cli.runs(*flux, "parallel=usp2")[0]["status"] == "succeeded"
    rank.kill()
    assert doomed.wait() == 1 and "SIGKILL" in cli.said()
    assert not cli.engine_processes()


def test_a_wheel_runs_the_same_outside_the_checkout(cli, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("launcher", "conf"):
        shutil.copytree(CONF.parent / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CONF.parent / name, source)
    install = ["pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--target", site, source]
    subprocess.run([sys.executable, "-m", *install], check=True)
    shutil.rmtree(source)
    words = ("-m", "model=flux", *SMALL, "image.seed=1,2", "--rehearse")
    here = cli.runs(*words, "--dry-run")
    cli.env["PYTHONPATH"] = str(site)
    there = cli.runs(*words)
    assert str(site / "launcher/workers/run_diffusers.py") in there[0]["plan"]["processes"][0]["argv"]
    assert [run["spec"] for run in there] == [run["spec"] for run in here]
    assert [run["status"] for run in there] == ["succeeded"] * 2
    cli("check", "platform=cuda", "--", "vllm", "serve", "deepseek-ai/DeepSeek-R1", "-tp", "3", status=3)
