"""The local and Slurm plans. tests/engines/test_slurm.py runs them on a real cluster."""

import json
import os
import subprocess
import sys

import pytest
from helpers import dry

from launcher.core.errors import RunError
from launcher.core.plan import ADDRESS, HEAD, INTERFACE
from launcher.core.spec import Cluster
from launcher.schedulers import node
from launcher.schedulers.dispatch import plan_launch
from launcher.schedulers.local import on_this_node

AWKWARD = 'it\'s "so" $HOME $(touch hacked) `id` %j \\ @HEAD@\n#SBATCH --bad 狐狸'
R1 = "model=deepseek-r1 platform=npu platform.nodes=2 parallel=dp4_tp4_ep"
FLUX = "model=flux platform=cpu platform.nodes=2 parallel=usp4"
# Starts the task once for each node, one after the other.
SRUN = """#!/bin/sh
while [ "${1#--}" != "$1" ]; do shift; done
SLURM_PROCID=0 "$@"; SLURM_PROCID=1 exec "$@"
"""


def planned(overrides, **fields):
    judgement = dry(overrides, **fields)
    assert judgement.verdict != "reject", judgement.findings
    return plan_launch(judgement.launch)


def value_of(argv, flag):
    return argv[argv.index(flag) + 1] if flag in argv else None


def directives(plan):
    return {line.split()[1] for line in plan.files["job.sbatch"].splitlines() if line.startswith("#SBATCH")}


@pytest.mark.parametrize("scheduler", ["local", "slurm", "kubernetes"])
def test_deepseek_on_two_a2_nodes_is_the_official_layout(scheduler):
    head, follower = planned(f"{R1} scheduler={scheduler}").processes
    official = {
        "--data-parallel-size": "4",
        "--data-parallel-size-local": "2",
        "--data-parallel-address": HEAD,
        "--tensor-parallel-size": "4",
        "--quantization": "ascend",
        "--max-model-len": "16384",
        "--max-num-seqs": "16",
        "--max-num-batched-tokens": "4096",
        "--gpu-memory-utilization": "0.92",
    }
    variables = dict.fromkeys(("GLOO_SOCKET_IFNAME", "TP_SOCKET_IFNAME", "HCCL_SOCKET_IFNAME"), INTERFACE)
    variables |= {"HCCL_IF_IP": ADDRESS, "HCCL_INTRA_PCIE_ENABLE": "1", "HCCL_INTRA_ROCE_ENABLE": "0"}
    for process in (head, follower):
        assert {flag: value_of(process.argv, flag) for flag in official} == official
        assert {"vllm-ascend/DeepSeek-R1-W8A8", "--enable-expert-parallel"} <= set(process.argv)
        assert (
            json.loads(value_of(process.argv, "--compilation-config"))["cudagraph_mode"] == "FULL_DECODE_ONLY"
        )
        assert variables.items() <= process.env.items()
    assert "--headless" not in head.argv and value_of(head.argv, "--data-parallel-start-rank") is None
    assert "--headless" in follower.argv and value_of(follower.argv, "--data-parallel-start-rank") == "2"


def test_the_batch_script_asks_for_what_the_config_says():
    plan = planned(f"{R1} scheduler=slurm slurm.partition=a2 slurm.account=team slurm.time=1:30:00")
    wanted = {"--partition=a2", "--account=team", "--time=1:30:00", "--gres=npu:8", "--nodes=2"}
    assert wanted <= directives(plan)
    assert "ASCEND_RT_VISIBLE_DEVICES" not in plan.processes[0].env


def test_options_replace_the_defaults_that_they_conflict_with():
    options = {"gpus_per_node": "h200:4", "cpus-per-gpu": 8, "exclusive": True, "contiguous": False}
    found = directives(
        planned("model=flux platform=cuda parallel=usp4 scheduler=slurm", slurm={"options": options})
    )
    assert {"--gpus-per-node=h200:4", "--cpus-per-gpu=8", "--exclusive"} <= found
    assert not [one for one in found if one.startswith(("--gres", "--cpus-per-task", "--contiguous"))]


def test_a_port_that_the_user_chose_is_kept():
    assert "--master-port=@PORT@" in planned(f"{FLUX} scheduler=slurm").processes[0].argv
    assert "--master-port=4242" in planned(f"{FLUX} scheduler=slurm cluster.port=4242").processes[0].argv


def test_the_batch_script_runs_each_node_with_the_users_text_intact(tmp_path):
    tools, folder = tmp_path / "it's $a tool", tmp_path / "run $HOME"
    show = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)]))"
    engine = f'#!/bin/sh\n[ "$1" = -c ] && exit 1\nexec {sys.executable} -c \'{show}\' "$@"\n'
    tools.mkdir()
    folder.mkdir()
    for name, text in {
        "srun": SRUN,
        "scontrol": "#!/bin/sh\necho NodeAddr=127.0.0.1",
        "python": engine,
    }.items():
        (tools / name).write_text(text)
        (tools / name).chmod(0o755)
    plan = planned(
        f"{R1} scheduler=slurm",
        env={"NOTE": AWKWARD},
        engine={"python": str(tools / "python"), "args": {"served-model-name": AWKWARD}},
        slurm={"account": AWKWARD, "setup": ["export LOADED=yes", "cd /"]},
    )
    for name, text in plan.files.items():
        (folder / name).write_text(text, encoding="utf-8")
    assert f"--account={AWKWARD}" in plan.submit and "hacked" not in plan.files["job.sbatch"]
    env = {"PATH": f"{tools}:{os.defpath}", "SLURM_JOB_NODELIST": "n[1-2]", "SLURM_SUBMIT_DIR": str(folder)}
    done = subprocess.run(["bash", "job.sbatch"], cwd=folder, env=env, capture_output=True, text=True)
    nodes = [json.loads(line) for line in done.stdout.splitlines()]
    assert ["--headless" in argv for argv, _ in nodes] == [False, True], done.stderr
    for argv, variables in nodes:
        assert value_of(argv, "--served-model-name") == variables["NOTE"] == AWKWARD
        assert value_of(argv, "--host") == variables["HCCL_IF_IP"] == "127.0.0.1"
        assert variables["LOADED"] == "yes"
    (port,) = {value_of(argv, "--data-parallel-rpc-port") for argv, _ in nodes}
    assert port.isdigit()
    # A server's node has failed if it ends at all.
    assert done.returncode == json.loads((folder / "slurm.json").read_text())["exit"] == 1


def test_a_nodes_share_has_its_markers_filled():
    process = on_this_node(planned(FLUX).processes[1], Cluster(head="127.0.0.1"))
    assert {"--master-addr=127.0.0.1", "--local-addr=127.0.0.1", "--node-rank=1"} <= set(process.argv)
    assert process.env["GLOO_SOCKET_IFNAME"] == "lo"
    assert set(node.markers("127.0.0.1", None, None)) == {HEAD, ADDRESS, INTERFACE}


def test_a_head_whose_name_is_loopback_here_is_refused(monkeypatch):
    monkeypatch.setattr(node, "address_toward", lambda host: "127.0.0.1")
    with pytest.raises(RunError, match="no other node can reach"):
        on_this_node(planned(FLUX).processes[0], Cluster(head="gpu01"))


def test_an_address_that_no_interface_has_is_named():
    with pytest.raises(RunError, match=r"cluster\.interface"):
        on_this_node(planned(FLUX).processes[0], Cluster(head="127.0.0.1", address="192.0.2.77"))
