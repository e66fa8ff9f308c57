"""The plan of engines behind a router."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest
from helpers import dry, plan_of
from msgspec import structs, to_builtins

from launcher.backends.shared.router import STARTER
from launcher.backends.vllm.server import tokens_received
from launcher.schedulers import node
from launcher.schedulers.placed import placed_plan

SMALL = "model=smollm2 platform=cuda"


def values(process, flag):
    return [process.argv[index + 1] for index, word in enumerate(process.argv) if word == flag]


def transfer(process):
    return json.loads(*values(process, "--kv-transfer-config"))


def test_replicas_take_the_visible_devices_in_turn():
    plan = plan_of(dry(f"{SMALL} serve.replicas=2 parallel.dp=2 +env.CUDA_VISIBLE_DEVICES=1,3,5,7"))
    first, second, router = plan.processes
    assert [role.name for role in plan.roles] == ["server", "server", "router"]
    assert [one.env["CUDA_VISIBLE_DEVICES"] for one in (first, second)] == ["1,3", "5,7"]
    assert router.argv[-3:] == ("--worker-urls", "http://127.0.0.1:8101", "http://127.0.0.1:8102")
    assert (plan.server.port, plan.ports) == (8000, (8100, 8101, 8102))


def test_a_pair_on_one_machine_stays_on_loopback_with_ports_of_its_own():
    plan = plan_of(dry(f"{SMALL} roles.prefill.parallel.dp=2 roles.decode.replicas=2 serve.port=8105"))
    *engines, router = plan.processes
    assert [(transfer(one)["engine_id"], transfer(one)["kv_role"]) for one in engines] == [
        ("prefill-0", "kv_producer"),
        ("decode-0", "kv_consumer"),
        ("decode-1", "kv_consumer"),
    ]
    assert [one.env["VLLM_NIXL_SIDE_CHANNEL_PORT"] for one in engines] == ["8106", "8108", "8109"]
    assert plan.ports == (8100, 8101, 8102, 8103, 8106, 8107, 8108, 8109)
    hosts = {host for one in plan.processes for host in values(one, "--host")}
    assert hosts | {one.env["VLLM_NIXL_SIDE_CHANNEL_HOST"] for one in engines} == {"127.0.0.1"}
    assert values(router, "--decode") == ["http://127.0.0.1:8102", "http://127.0.0.1:8103"]


def test_the_plan_follows_what_is_changed_after_the_verdict():
    launch = dry(f"{SMALL} serve.replicas=2").launch
    router = structs.replace(launch.spec.router, first_port=9000)
    spec = structs.replace(launch.spec, router=router, env={"NEW": "1"})
    plan = launch.backend.plan(
        replace(launch, spec=spec, hardware=structs.replace(launch.hardware, ids=("6", "7")))
    )
    assert [(one.env["CUDA_VISIBLE_DEVICES"], one.env["NEW"]) for one in plan.processes[:2]] == [
        ("6", "1"),
        ("7", "1"),
    ]
    assert plan.ports == (9000, 9001, 9002)


def test_one_roles_cpu_defaults_stay_out_of_the_other():
    prefill, decode, _ = plan_of(
        dry("model=smollm2 platform=cpu roles.decode.engine.memory_fraction=0.2")
    ).processes
    assert "VLLM_CPU_KVCACHE_SPACE" in prefill.env.keys() - decode.env.keys()


def test_the_ascend_preset_is_the_tutorials():
    plan = placed_plan(dry("model=deepseek-r1-pd platform=npu scheduler=slurm").launch)
    *engines, router = plan.processes
    assert [one.node for one in plan.processes] == [0, 1, 2, 3, 0]
    degrees = {"prefill": {"dp_size": 2, "tp_size": 8}, "decode": {"dp_size": 32, "tp_size": 1}}
    for one in engines:
        assert transfer(one)["kv_connector"] == "MooncakeConnectorV1"
        assert transfer(one)["kv_connector_extra_config"] == degrees
    ranges = [
        range(transfer(one)["kv_port"], transfer(one)["kv_port"] + n)
        for one, n in zip(engines, (16, 16, 32, 0), strict=True)
    ]
    taken = [port for ports in ranges for port in ports]
    assert len(set(taken)) == 64 and set(taken) <= set(plan.ports) and min(plan.ports) == 36000
    markers = node.markers("10.0.0.1", "10.0.0.4", "eth0", [f"10.0.0.{n}" for n in range(1, 5)])
    (follower, env), (routing, _) = (node.filled(to_builtins(one), markers) for one in (engines[3], router))
    assert follower[follower.index("--data-parallel-address") + 1] == "10.0.0.3"
    assert (env["HCCL_IF_IP"], env["VLLM_HOST_IP"]) == ("10.0.0.4", "10.0.0.4")
    assert routing[-2:] == ["--decode", "http://10.0.0.3:36003"]


def test_in_pods_nothing_is_shared_and_no_engine_id_outlives_its_pod():
    plan = placed_plan(dry(f"{SMALL} scheduler=kubernetes roles.decode.replicas=2").launch)
    assert [one.node for one in plan.processes] == [0, 1, 2, 3]
    for one in plan.processes[:3]:
        assert "CUDA_VISIBLE_DEVICES" not in one.env and "engine_id" not in transfer(one)
        assert one.env["VLLM_NIXL_SIDE_CHANNEL_HOST"] == "@ADDRESS@"


def test_a_key_reaches_the_routers_program_without_a_command_line(tmp_path):
    router = plan_of(dry(f"{SMALL} roles.decode.replicas=1 +env.VLLM_API_KEY=open-sesame")).processes[-1]
    assert router.argv[1] == STARTER.name
    (tmp_path / "vllm-router").write_text('#!/bin/sh\necho "$OPENAI_API_KEY"; echo "$@"\n')
    (tmp_path / "vllm-router").chmod(0o755)
    env = os.environ | {"VLLM_API_KEY": "open-sesame", "PATH": str(tmp_path)}
    said = subprocess.check_output([sys.executable, "-S", STARTER, *router.argv[2:]], env=env, text=True)
    key, words = said.splitlines()
    assert key == "open-sesame" and key not in words
    assert words.endswith("--api-key-validation-urls http://127.0.0.1:8102/v1/models")


@pytest.mark.parametrize(
    ("lines", "tokens"),
    [
        (
            [
                'vllm:prompt_tokens_by_source_total{engine="0",source="local_compute"} 7.0',
                'vllm:prompt_tokens_by_source_total{engine="0",source="external_kv_transfer"} 30.0',
                'vllm:prompt_tokens_by_source_total{engine="1",source="external_kv_transfer"} 1e+06',
                'vllm:prompt_tokens_by_source_created{engine="1",source="external_kv_transfer"} 1.7e+09',
                'vllm:external_prefix_cache_hits_total{engine="0"} 5.0',
            ],
            1_000_030,
        ),
        (['vllm:external_prefix_cache_hits_total{engine="0"} 0.0'], 0),
        (['vllm:prompt_tokens_total{engine="0"} 9.0'], None),
    ],
)
def test_the_tokens_that_decode_received(lines, tokens):
    assert tokens_received("\n".join(lines)) == tokens
