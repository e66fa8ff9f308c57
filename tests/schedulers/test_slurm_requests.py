"""What a job asks for, and what it does with the answer. tests/engines/test_slurm_sharing.py runs it."""

import os

import pytest
from helpers import codes, dry

from launcher.core.errors import RunError
from launcher.schedulers.dispatch import plan_launch
from launcher.schedulers.slurm import share
from launcher.schedulers.slurm.job import job_env

FLUX = "model=flux platform=cuda parallel=usp4 scheduler=slurm"
SERVER = "model=smollm2 platform=cuda scheduler=slurm"


def asked(words):
    lines = plan_launch(dry(words).launch).files["job.sbatch"].splitlines()
    return dict(line.removeprefix("#SBATCH --").partition("=")[::2] for line in lines if "#SBATCH" in line)


def test_the_gres_names_the_device_and_the_count():
    words = "model=qwen2.5-vl-72b platform=cuda scheduler=slurm"
    assert not codes(dry(f"{words} parallel=tp2 slurm.gres=gpu:h200:2"))
    assert dry(f"{words} parallel=tp2 slurm.gres=gpu:l40s:2").verdict == "reject"
    assert dry(f"{words} parallel=auto slurm.gres=gpu:h200:2").launch.parallel.world == 2


def test_host_memory_is_asked_for_unless_the_user_did():
    assert 32 < int(asked(FLUX)["mem"].removesuffix("G")) < 2 * 32  # the ranks share 32 GiB of files
    assert asked(f"{FLUX} +slurm.options.mem=9G")["mem"] == "9G"
    assert asked(f"{FLUX} +slurm.options.exclusive=true")["mem"] == "0"
    assert "mem" not in asked(f"{FLUX} +slurm.options.mem_per_gpu=9G") | asked(
        f"{FLUX} +slurm.options.mem=false"
    )


def test_a_total_of_gpus_is_spread_evenly():
    assert asked(f"{FLUX} platform.nodes=2 +slurm.options.gpus=h100:4")["gpus-per-node"] == "h100:2"


@pytest.mark.parametrize(
    ("limit", "drains"), [("1:00:00", True), ("2-0", True), ("10:00", False), ("5", False)]
)
def test_a_server_drains_before_a_time_limit_that_leaves_room(limit, drains):
    signal = asked(f"{SERVER} +engine.args.shutdown-timeout=300 slurm.time={limit}").get("signal")
    assert signal == ("URG@310" if drains else None) and "signal" not in asked(SERVER)


def test_a_job_inherits_nothing_that_describes_the_submitter(monkeypatch):
    ours = {"OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES", "ASCEND_RT_VISIBLE_DEVICES", "SLURM_MEM_PER_CPU"}
    for name in (*ours, "SLURM_JOB_ID", "SLURM_CONF", "NCCL_DEBUG"):
        monkeypatch.setenv(name, "1")
    assert set(os.environ) - set(job_env({})) >= ours and {"SLURM_CONF", "NCCL_DEBUG"} <= set(job_env({}))


def test_listed_devices_are_positions_among_the_jobs(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,7")
    assert share.visible_devices("cuda", 2, "2,0") == {"CUDA_VISIBLE_DEVICES": "7,4"}
    assert share.visible_devices("cuda", 2, "2,0,9") == {"CUDA_VISIBLE_DEVICES": "7,4"}
    with pytest.raises(RunError, match="too few for 4 devices"):
        share.visible_devices("cuda", 4, None)


def test_npus_that_a_cgroup_fences_in_are_left_to_the_runtime(monkeypatch, tmp_path):
    (tmp_path / "davinci0").touch()
    monkeypatch.setattr(share, "DEVICE_FILES", tmp_path)
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert share.visible_devices("npu", 4, None) == {}
