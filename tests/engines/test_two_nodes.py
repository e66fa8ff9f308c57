"""A real vLLM server, and the diffusers worker, across two nodes on loopback."""

import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from command_line import until
from engines.loopback_cluster import Launched, slurm_cluster

from launcher.facts.ports import free_port


def server_words(engines, tiny_model, modelless_args, layout="tp2"):
    return (
        "model=hf",
        f"model.path={tiny_model}",
        "platform=cpu",
        "platform.nodes=2",
        f"parallel={layout}",
        "serve.canary=false",
        f"serve.port={free_port()}",
        f"engine.python={engines['vllm-0.30'].python}",
        *(f"+engine.args.{name}={value}" for name, value in modelless_args.items()),
    )


@pytest.mark.parametrize(
    ("layout", "loss"),
    [("tp2", signal.SIGKILL), ("dp2", signal.SIGSTOP)],
)
@pytest.mark.thorough
def test_the_head_notices_a_lost_node(engines, tiny_model, modelless_args, tmp_path, layout, loss):
    """Stopped processes close no connection, like a machine that lost its power."""
    words = (*server_words(engines, tiny_model, modelless_args, layout), "cluster.head=127.0.0.1")
    words += (f"cluster.port={free_port()}",)
    env = engines["vllm-0.30"].env
    with (
        Launched(tmp_path / "head", env, *words, "cluster.rank=0") as head,
        Launched(tmp_path / "follower", env, *words, "cluster.rank=1") as follower,
    ):
        head.wait_for("curl")
        lost_at = time.time()
        second_node = [follower.process, *follower.engine_processes()]
        for process in second_node:
            process.send_signal(loss)
        try:
            (run,) = head.finish(1)
        finally:
            for process in second_node:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        assert run["status"] == "failed" and "serving" in run["metrics"]["phase_seconds"]
        assert run["diagnosis"][0]["code"] == "peer-lost"
        assert not head.engine_processes()
        print(f"the head had stopped {time.time() - lost_at:.1f} s after the loss")


@pytest.mark.thorough
def test_a_server_under_slurm_answers_and_is_cancelled(engines, tiny_model, modelless_args, tmp_path):
    words = (*server_words(engines, tiny_model, modelless_args), "scheduler=slurm", "--prompt", "Capital?")
    with slurm_cluster() as slurm:
        env = slurm.env | engines["vllm-0.30"].settings | {"VLLM_API_KEY": "a-key-of-this-test"}
        with Launched(tmp_path / "a", env, *words) as launched:
            (run,) = launched.finish(0)
            assert [Path(path).read_text() for path in run["outputs"]] == ["Paris"]
            assert not slurm.jobs()
            until(lambda: not launched.engine_processes())


def test_pictures_from_two_nodes_that_were_started_by_hand(tmp_path):
    words = ("model=flux", "platform=cpu", "platform.nodes=2", "parallel=dp2", "--rehearse")
    words += ("cluster.head=127.0.0.1", f"cluster.port={free_port()}")
    with (
        Launched(tmp_path / "head", None, *words, "cluster.rank=0") as head,
        Launched(tmp_path / "follower", None, *words, "cluster.rank=1") as follower,
    ):
        assert [len(node.finish(0)[0]["outputs"]) for node in (head, follower)] == [2, 0]
