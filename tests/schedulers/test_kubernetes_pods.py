"""Where pods go, what they mount, and the pods of a routed launch."""

import json
import os
import subprocess
import sys

import pytest
import yaml
from helpers import codes, dry

from launcher import api
from launcher.core.tables import WORKERS
from launcher.schedulers.dispatch import plan_launch

SMALL = "model=smollm2 platform=cuda scheduler=kubernetes"


def by_name(plan):
    found = yaml.load_all(plan.files["manifests.yaml"], yaml.CSafeLoader)
    return {f"{one['kind']}/{one['metadata']['name']}": one for one in found}


def objects(overrides, **fields):
    judgement = dry(f"{SMALL} kubernetes.name=a {overrides}", **fields)
    assert judgement.verdict != "reject", judgement.findings
    return by_name(plan_launch(judgement.launch))


def pod(found, name="a"):
    return found[f"Deployment/{name}"]["spec"]["template"]["spec"]


def engine(found, name="a"):
    return pod(found, name)["containers"][0]


def processes(found, name):
    return json.loads(found[f"ConfigMap/{name}"]["data"]["nodes.json"])["processes"]


def test_a_selector_is_text_from_the_command_line_and_from_a_file(tmp_path):
    (tmp_path / "site").mkdir()
    text = "kubernetes: {node_selector: {nvidia.com/cuda.version: 12.10, spot: no, old.label/x: y}}"
    (tmp_path / "site/ours.yaml").write_text(f"# @package _global_\n{text}\n")
    labels = ["nvidia.com/gpu=true", "nvidia.com/gpu.count=08"]
    words = [*SMALL.split(), "kubernetes.name=a", "+site=ours", "~kubernetes.node_selector.old.label/x"]
    run = api.plan(*words, *(f"+kubernetes.node_selector.{one}" for one in labels), config_dirs=[tmp_path])
    assert pod(by_name(run.plan))["nodeSelector"] == {
        "nvidia.com/cuda.version": "12.10",
        "spot": "no",
        "nvidia.com/gpu": "true",
        "nvidia.com/gpu.count": "08",
    }


def test_tolerations_are_taints_or_maps():
    given = [
        "gpu",
        "gpu:NoSchedule",
        "team=ml:NoExecute",
        {"key": "spot", "value": True},
        {"operator": "Exists"},
    ]
    assert pod(objects("", kubernetes={"name": "a", "tolerations": given}))["tolerations"] == [
        {"key": "gpu", "operator": "Exists"},
        {"key": "gpu", "operator": "Exists", "effect": "NoSchedule"},
        {"key": "team", "operator": "Equal", "value": "ml", "effect": "NoExecute"},
        {"key": "spot", "value": "true"},
        {"operator": "Exists"},
    ]


@pytest.mark.parametrize(
    ("overrides", "code"),
    [
        ("kubernetes.cpu=many", "kubernetes-name"),
        ("kubernetes.pull_secrets=[a,My_Secret]", "kubernetes-name"),
        ("+kubernetes.node_selector.a/b/c=d", "kubernetes-selector"),
        ("+kubernetes.node_selector.zone=[a,b]", "kubernetes-selector"),
        ("kubernetes.tolerations=[3]", "kubernetes-toleration"),
        ("kubernetes.tolerations=[{key:a,efect:NoSchedule}]", "kubernetes-toleration"),
        ("kubernetes.tolerations=[{key:a,operator:Exists,value:b}]", "kubernetes-toleration"),
        ("kubernetes.tolerations=[{key:a,tolerationSeconds:5}]", "kubernetes-toleration"),
        ("container.mounts=/a:/launch", "kubernetes-mount"),
        ("container.mounts=[/a:/b,/c:/b/]", "kubernetes-mount"),
        ("container.mounts=/a:/data kubernetes.claim=c", "kubernetes-mount"),
        ("engine.image=quay.io/ascend/vllm-ascend:v0.23.0", "kubernetes-image"),
    ],
)
def test_what_a_cluster_would_turn_down_is_refused(overrides, code):
    judgement = dry(f"{SMALL} {overrides}")
    assert judgement.verdict == "reject" and code in codes(judgement)


def test_the_image_the_requests_and_the_pull_secrets():
    usual = engine(objects("parallel.tp=3"))["resources"]
    assert usual["requests"]["cpu"] == "5" and usual["limits"] == {"nvidia.com/gpu": "3"}
    found = objects("engine.image=ours/vllm:1 kubernetes.cpu=0.5 kubernetes.pull_secrets=registry")
    assert (engine(found)["image"], engine(found)["resources"]["requests"]["cpu"]) == ("ours/vllm:1", "0.5")
    assert pod(found)["imagePullSecrets"] == [{"name": "registry"}]


def test_a_mount_is_a_host_path_and_the_pod_does_not_work_in_it():
    found = objects("container.mounts=[/srv/weights:/data:ro,/scratch:/scratch]")
    volumes = {one["name"]: one for one in pod(found)["volumes"]}
    mounts = {one["mountPath"]: one | volumes[one["name"]] for one in engine(found)["volumeMounts"]}
    assert mounts["/data"]["hostPath"] == {"path": "/srv/weights"} and mounts["/data"]["readOnly"]
    assert "readOnly" not in mounts["/scratch"]
    assert "emptyDir" in mounts[engine(found)["workingDir"].removesuffix("/runs/a")]


@pytest.mark.parametrize(
    ("name", "start"), [("chat", "Deployment/chat"), ("Qwen_3", "Deployment/launch-qwen-3-")]
)
def test_a_services_name_names_its_objects(name, start):
    assert any(
        one.startswith(start) for one in by_name(plan_launch(dry(f"{SMALL} serve.name={name}").launch))
    )


def test_each_engine_has_its_own_pod_and_service_and_the_router_has_the_clients():
    found = objects(
        "roles.decode.replicas=2 roles.decode.parallel.tp=3 roles.decode.engine.image=ours/vllm:1"
    )
    names = ["a-prefill-0", "a-decode-0", "a-decode-1"]
    assert [engine(found, name)["resources"]["limits"]["nvidia.com/gpu"] for name in names] == ["1", "3", "3"]
    assert [engine(found, name)["image"] == "ours/vllm:1" for name in names] == [False, True, True]
    labels = {
        name: found[f"Deployment/{name}"]["spec"]["template"]["metadata"]["labels"]
        for name in [*names, "a-router"]
    }
    for service, name in {**{f"{name}-api": name for name in names}, "a-api": "a-router"}.items():
        spec = found[f"Service/{service}"]["spec"]
        assert [one for one in labels if spec["selector"].items() <= labels[one].items()] == [name]
        url = f"http://{service}:{spec['ports'][0]['port']}"
        assert name == "a-router" or url in processes(found, "a-router")[0]["argv"]
    assert processes(found, "a-decode-1")[0]["env"]["VLLM_NIXL_SIDE_CHANNEL_HOST"] == "@ADDRESS@"
    assert {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}} in engine(
        found, names[2]
    )["env"]
    router = engine(found, "a-router")
    assert router["image"].startswith("vllm/vllm-router:") and "limits" not in router["resources"]
    assert router["startupProbe"]["tcpSocket"] == {"port": 8000}


def test_an_engine_that_spans_pods_meets_at_its_own_leader():
    found = objects("model=deepseek-r1 platform=npu platform.nodes=4 parallel=dp4_tp4_ep serve.replicas=2")
    for name in ("a-server-0", "a-server-1"):
        assert found[f"LeaderWorkerSet/{name}"]["spec"]["leaderWorkerTemplate"]["size"] == 2
        for one in processes(found, name):
            assert one["argv"][one["argv"].index("--data-parallel-address") + 1] == "@HEAD@"
    assert "@NODE" not in json.dumps([processes(found, name) for name in ("a-server-1", "a-router")])


def test_a_change_to_decode_leaves_prefills_pods_alone():
    old, new = (objects(f"roles.decode.engine.memory_fraction={share}") for share in (0.8, 0.7))
    assert {name for name in old if old[name] != new[name]} == {
        "ConfigMap/a-decode-0",
        "Deployment/a-decode-0",
    }


def test_the_routers_own_image_asks_for_the_key_too(tmp_path):
    (tmp_path / "vllm-router").write_text('#!/bin/sh\necho "$OPENAI_API_KEY"; echo "$*"')
    (tmp_path / "vllm-router").chmod(0o755)
    words = "--port 1 --prefill http://p:2 --decode http://d:3"
    argv = [sys.executable, "-S", WORKERS / "served/vllm_router_with_key.py", *words.split()]
    env = {"PATH": f"{tmp_path}:{os.defpath}", "VLLM_API_KEY": "a-key"}
    said = subprocess.check_output(argv, env=env, text=True).splitlines()
    assert said == ["a-key", f"{words} --api-key-validation-urls http://d:3/v1/models"]
