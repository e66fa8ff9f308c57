"""The `launch` command on a real two-node Slurm cluster."""

import json
import signal
import sys
from pathlib import Path

import pytest
from command_line import until
from engines.loopback_cluster import Launched, slurm_cluster

from launcher.runs.records import read_run
from launcher.schedulers.dispatch import handle_in

FLUX = ("model=flux", "platform=cpu", "scheduler=slurm", "--rehearse")
TWO_NODES = (*FLUX, "platform.nodes=2", "parallel=usp2")
AWKWARD = 'it\'s "so" $HOME `id` 100%j \\ 狐狸'
KEY = "a-key-that-must-not-be-seen"


@pytest.fixture(scope="module")
def slurm():
    with slurm_cluster() as cluster:
        yield cluster


@pytest.fixture
def sleeper(tmp_path):
    """An engine that starts at once, says its key and its arguments, and stays."""
    python = tmp_path / "sleeper"
    python.write_text(
        f'#!/bin/sh\n[ "$1" = -c ] && exec {sys.executable} "$@"\n'
        'echo "node $SLURM_PROCID has $HF_TOKEN for $*"\nexec sleep 900\n'
    )
    python.chmod(0o755)
    return f"engine.python={python}"


def assert_nothing_left(slurm, launched):
    until(lambda: not slurm.jobs())
    until(lambda: not launched.engine_processes())


def test_usp4_across_two_nodes_matches_one_process_and_text_stays_text(slurm, tmp_path):
    prompt, comment = f"{AWKWARD}\n#SBATCH --bad\n$(touch hacked)", "two\nlines; $(touch hacked) '%j'"
    words = (*FLUX, "platform.nodes=2", "parallel=usp4", "--prompt", prompt)
    folder = tmp_path / AWKWARD.replace("\\", "")
    with Launched(folder, slurm.env, *words, f'+slurm.options.comment="{comment}"') as launched:
        (run,) = launched.finish(0)
        assert run["status"] == "succeeded" and run["metrics"]["rehearsal"]["passed"]
        assert [Path(path).read_bytes()[:4] for path in run["outputs"]] == [b"\x89PNG"]
        assert json.loads(Path(run["dir"], "job.json").read_text())["requests"][0]["prompts"] == [prompt]
        job = handle_in(Path(run["dir"])).id
        assert slurm("squeue", "-h", "-t", "all", "-j", job, "-o", "%N %k") == f"n[1-2] {comment}"
        assert not list(tmp_path.rglob("hacked"))
        assert_nothing_left(slurm, launched)


@pytest.mark.parametrize("ending", ["ctrl-c", "one node's ranks die"])
def test_real_ranks_leave_nothing_running(slurm, tmp_path, ending):
    with Launched(tmp_path / "a", slurm.env, *TWO_NODES, "image.steps=1000") as launched:
        launched.wait_for('"event": "step"')
        if ending == "ctrl-c":
            launched.process.send_signal(signal.SIGINT)
            assert launched.finish(130)[0]["status"] == "interrupted"
        else:
            (rank,) = (p for p in launched.engine_processes() if p.environ().get("RANK") == "1")
            rank.kill()
            (run,) = launched.finish(1)
            cause = run["diagnosis"][0]
            assert (run["status"], cause["code"], cause["rank"]) == ("failed", "rank-killed", 1)
        assert_nothing_left(slurm, launched)


def test_a_sweep_on_one_node_shares_a_job(slurm, tmp_path):
    with Launched(tmp_path / "a", slurm.env, "-m", *FLUX, "image.seed=1,2") as launched:
        runs = launched.finish(0)
        assert [run["status"] for run in runs] == ["succeeded"] * 2
        assert len({Path(run["outputs"][0]).read_bytes() for run in runs}) == 2
        assert len(list(tmp_path.rglob("handle.json"))) == 1


def test_a_killed_launcher_cancels_its_job_and_keys_stay_hidden(slurm, sleeper, tmp_path):
    with Launched(tmp_path / AWKWARD, slurm.env, *TWO_NODES, sleeper, f"+env.HF_TOKEN={KEY}") as launched:
        launched.wait_for("node 0 has <hidden>")
        launched.wait_for("node 1 has <hidden>")
        assert "--master-addr=127.0.0.1" in launched.log and "@" not in launched.log
        launched.process.kill()
        assert_nothing_left(slurm, launched)
        assert not [p for p in launched.folder.rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]
        assert read_run(next(launched.folder.glob("runs/*")))["status"] == "interrupted"


def test_a_job_that_someone_else_cancels_fails_the_run(slurm, sleeper, tmp_path):
    with Launched(tmp_path / "a", slurm.env, *TWO_NODES, sleeper) as launched:
        launched.wait_for("node 1 has")
        slurm("scancel", *slurm.jobs())
        assert launched.finish(1)[0]["diagnosis"][0]["code"] == "slurm-cancelled"
        assert_nothing_left(slurm, launched)


def test_a_queued_job_shows_its_reason_and_is_cancelled(slurm, tmp_path):
    with Launched(tmp_path / "a", slurm.env, *TWO_NODES, "slurm.partition=closed") as launched:
        launched.wait_for("PartitionDown")
        launched.process.send_signal(signal.SIGINT)
        launched.finish(130)
        assert not slurm.jobs()


@pytest.mark.parametrize(
    ("setting", "said"),
    [("slurm.partition=absent", "Invalid partition"), ("slurm.setup=['exit 7']", "ended as FAILED")],
)
def test_a_job_that_never_starts_its_engine_says_why(slurm, tmp_path, setting, said):
    with Launched(tmp_path / "a", slurm.env, *TWO_NODES, setting) as launched:
        assert launched.finish(1)[0]["status"] == "failed"
        assert said in launched.said


def test_detached_jobs_outlive_the_launcher_and_their_folders_tell_the_end(slurm, sleeper, tmp_path):
    words = (*TWO_NODES, "slurm.detach=true")
    with (
        Launched(tmp_path / "real", slurm.env, *words) as real,
        Launched(tmp_path / "idle", slurm.env, *words, sleeper) as idle,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
        real_folder, idle_folder = (Path(launched.finish(0)[0]["dir"]) for launched in (real, idle))
        until(lambda: "node 1 has" in idle.log)
        assert read_run(idle_folder)["status"] == "running"
        slurm("scancel", handle_in(idle_folder).id)
        assert_nothing_left(slurm, idle)
        assert read_run(idle_folder)["status"] == "interrupted"
        assert read_run(real_folder)["status"] == "succeeded", real.log
        assert len(read_run(real_folder)["outputs"]) == 1


def test_a_served_rehearsal_ends_by_itself_and_names_what_it_left_out(slurm, stand_in, tmp_path):
    words = ("model=smollm2", "platform=cpu", "scheduler=slurm", "platform.nodes=2", "parallel.pp=2")
    with Launched(tmp_path / "a", slurm.env, *words, stand_in, "--rehearse") as launched:
        report = launched.finish(0)[0]["metrics"]["rehearsal"]
        assert report["distance"] == 0 and "one eager rank" in report["not_covered"][0]
        assert_nothing_left(slurm, launched)
