"""`rerun` does what is left, and nothing twice or with another key."""

import json
import os
import shlex
from pathlib import Path

import pytest
from helpers import codes, dry

from launcher.runs.records import asked

FLUX = ("model=flux", "platform=cpu", "platform.memory_gib=999")
LLM = ("model=smollm2", "platform=cpu", "--prompt", "a")


def test_points_with_lost_outputs_or_a_damaged_record_run_again(cli, stand_in):
    cli.env["JOURNAL"] = str(journal := cli.folder / "journal")
    folders = [Path(run["dir"]) for run in cli.runs("-m", *FLUX, stand_in, "image.seed=range(5)")]
    (folders[1] / "outputs/0000.png").unlink()
    (folders[2] / "outputs/0000.png").write_bytes(b"")
    (folders[3] / "run.json").write_text("{")
    record = json.loads((folders[4] / "run.json").read_text())
    (folders[4] / "run.json").write_text(json.dumps(record | {"outputs": None}))
    journal.unlink()
    assert cli.runs("runs")[0]["tally"] == "3 succeeded, 2 failed"
    assert [run["status"] for run in cli.runs("rerun", folders[0].parent)] == ["succeeded"] * 5
    assert [line[-1] for line in journal.read_text().splitlines() if "request" in line] == list("1234")


def test_a_detached_job_is_not_submitted_again_while_it_is_in_the_queue(cli, stand_in):
    tools, state, submitted = cli.folder / "bin", cli.folder / "state", cli.folder / "submitted"
    tools.mkdir()
    scripts = {"sbatch": f"echo 7 | tee -a {submitted}", "squeue": f"cat {state}", "scancel": "", "srun": ""}
    for name, script in scripts.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    cli.env["PATH"] = f"{tools}{os.pathsep}{cli.env['PATH']}"
    first, _ = cli.runs("-m", *FLUX, stand_in, "scheduler=slurm", "slurm.detach=true", "image.seed=1,2")
    point = Path(first["dir"])
    for now, jobs in (("PENDING", 2), ("RUNNING", 2), ("FAILED", 4)):
        state.write_text(now)
        cli("rerun", point.parent)
        assert len(submitted.read_text().split()) == jobs
    state.write_text("RUNNING")
    assert "still queued or running" in cli("rerun", point, status=2).stderr


@pytest.mark.parametrize("own_config", [False, True])
def test_each_nodes_command_repeats_the_run(cli, stand_in, own_config):
    (cli.folder / "conf/model").mkdir(parents=True)
    (cli.folder / "conf/model/mine.yaml").write_text("defaults: [flux, _self_]\n")
    model = ("model=mine", "--config-dir", "conf") if own_config else ()
    words = (*model, *FLUX[own_config:], stand_in, "platform.nodes=2", "parallel=dp2", "--rehearse")
    done = cli(*words, "+env.HF_TOKEN=a-made-up-token", "--prompt", "it's", "--prompt", "-b", "--json")
    (first,) = json.loads(done.stdout)["runs"]
    for said in (done.stderr, cli("rerun", first["dir"]).stderr):
        assert "a-made-up-token" not in said and "export HF_TOKEN" in said
        (command,) = [line for line in said.splitlines() if line.endswith("cluster.rank=1")]
        (again,) = cli.runs(*shlex.split(command)[1:], "--dry-run")
        assert again["spec"]["cluster"]["rank"] == 1
        assert again["plan"]["files"] == first["plan"]["files"]


def test_a_server_that_inherited_its_key_is_never_repeated_without_one(cli, stand_in):
    cli.env["VLLM_API_KEY"] = "a-made-up-key"
    (first,) = cli.runs(*LLM, stand_in)
    cli.env["VLLM_API_KEY"] = ""
    assert "Export VLLM_API_KEY" in cli("rerun", first["dir"], status=3).stdout
    cli.env["VLLM_API_KEY"] = "another-made-up-key"
    assert "VLLM_API_KEY has the value that is exported now" in cli("rerun", first["dir"]).stderr


def test_a_second_key_that_is_lost_refuses_too():
    words = [
        "model=smollm2",
        "platform=cpu",
        "+env.VLLM_API_KEY=a-made-up-key",
        "+env.VLLM_API_KEY_2=<hidden>",
    ]
    assert "secret-missing" in codes(dry(words, "run"))


def test_sweep_points_keep_their_own_secrets(cli, stand_in):
    cli.env["JOURNAL"] = str(journal := cli.folder / "journal")
    cli.env["HF_TOKEN"] = "an-exported-token"
    cli("-m", *FLUX, stand_in, "+env.HF_TOKEN=choice(first-token,second-token)")
    tokens = [line for line in journal.read_text().splitlines() if line.startswith("token")]
    assert tokens == ["token first-token", "token second-token"]


def test_a_repeat_keeps_the_offloading_that_auto_chose():
    judgement = dry("model=flux platform.device=rtx4090 platform.devices=1 parallel=auto")
    assert asked(judgement)["engine"]["offload"] == judgement.launch.spec.engine.offload != "none"
