"""What every backend's plan sets, and what it must not take from the machine that wrote it."""

import os

import pytest
from helpers import dry

from launcher.schedulers.dispatch import plan_launch

BACKENDS = ["model=flux", "model=sd3 backend=xdit", "model=smollm2", "model=qwen3-omni"]
READY = "VLLM_ENGINE_READY_TIMEOUT_S"


def planned(words):
    judgement = dry(words)
    assert judgement.verdict != "reject", judgement.findings
    return plan_launch(judgement.launch)


def env_of(words):
    return planned(words).processes[0].env


@pytest.mark.parametrize("model", BACKENDS)
@pytest.mark.parametrize("scheduler", ["local", "slurm", "kubernetes"])
def test_cuda_counts_devices_as_nvidia_smi_does(model, scheduler):
    assert env_of(f"{model} platform=cuda scheduler={scheduler}")["CUDA_DEVICE_ORDER"] == "PCI_BUS_ID"


@pytest.mark.parametrize("platform", ["cpu", "cuda"])
@pytest.mark.parametrize("model", ["model=flux parallel=usp2", "model=smollm2 parallel=dp2"])
@pytest.mark.parametrize("place", ["scheduler=slurm", "scheduler=kubernetes", "platform.nodes=2"])
def test_a_plan_for_other_machines_is_the_same_from_any(platform, model, place, monkeypatch, tmp_path):
    words = f"{model} platform={platform} {place}"
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    plain = planned(words)
    monkeypatch.setattr(os, "cpu_count", lambda: 96)
    assert planned(words) == plain
    cards = "; ".join(f"echo '{n}, GPU-{n}, 143771, 143000, 580.65, NVIDIA H200, 9.0'" for n in range(8))
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{cards}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    for name, value in {"OMP_NUM_THREADS": "77", "CUDA_VISIBLE_DEVICES": "6,7", "PATH": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    assert planned(words) == plain


def test_threads_follow_this_machine_or_the_jobs_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "77")
    words = "model=smollm2 platform=cpu parallel=dp2"
    assert env_of(words)["OMP_NUM_THREADS"] == "77"
    assert env_of(f"{words} scheduler=slurm +slurm.options.cpus-per-task=16")["OMP_NUM_THREADS"] == "8"


@pytest.mark.parametrize("model", ["smollm2", "qwen3-omni"])
def test_vllm_waits_as_long_as_we_do(model, monkeypatch):
    words = f"model={model} platform=cuda"
    assert env_of(words)[READY] == "7200"
    assert int(env_of(f"{words} timeouts.start=1e7")[READY]) * 1000 < 2**31
    assert env_of(f"{words} timeouts.request=2000")["VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS"] == "2000"
    assert env_of(f"{words} +env.{READY}=5")[READY] == "5"
    monkeypatch.setenv(READY, "5")
    assert READY not in env_of(words) and env_of(f"{words} scheduler=kubernetes")[READY] == "7200"


@pytest.mark.parametrize("model", ["flux parallel=usp2", "qwen2.5-vl-72b", "qwen3-omni"])
@pytest.mark.parametrize(("start", "limits"), [(5, (120, 1836)), (3000, (3000, 3000)), (1e6, (7200, 17340))])
def test_hccl_waits_as_long_as_it_may(model, start, limits):
    env = env_of(f"model={model} platform=npu timeouts.start={start}")
    assert (int(env["HCCL_CONNECT_TIMEOUT"]), int(env["HCCL_EXEC_TIMEOUT"])) == limits


@pytest.mark.parametrize(
    ("more", "seconds"),
    [
        ("versions.vllm=0.30.0", ["7200"]),
        ("versions.vllm=0.30.0 +engine.args.distributed-timeout-seconds=60", ["60"]),
        ("versions.vllm=0.11.0", []),
        ("", []),
    ],
)
def test_ranks_wait_for_each_other_where_the_release_has_the_flag(more, seconds):
    argv = planned(f"model=qwen2.5-vl-72b platform=cuda {more}").processes[0].argv
    assert [argv[n + 1] for n, word in enumerate(argv) if word == "--distributed-timeout-seconds"] == seconds
