"""Manifests against the published schemas, and their pods' commands really run."""

import json
import os
import subprocess
import sys

import jsonschema
import kubernetes_validate
import pytest
import yaml
from helpers import dry

from launcher.schedulers import plan_launch, start
from launcher.tables import PACKAGE

AWKWARD = 'it\'s "so" $(HOME) $$ `id` %s @HEAD@\n  ---\n狐狸\x85\u2028\U0001f98a '
R1 = "model=deepseek-r1 platform=npu platform.nodes=2 parallel=dp4_tp4_ep"
# The fields of leaderworkerset.x-k8s.io/v1 that we use, after the API of kubernetes-sigs/lws.
# Its pod templates are core types, and are checked as such.
LEADER_WORKER_SPEC = {
    "additionalProperties": False,
    "required": ["leaderWorkerTemplate"],
    "properties": {
        "replicas": {"type": "integer", "minimum": 0},
        "startupPolicy": {"enum": ["LeaderCreated", "LeaderReady"]},
        "leaderWorkerTemplate": {
            "additionalProperties": False,
            "required": ["workerTemplate"],
            "properties": {
                "size": {"type": "integer", "minimum": 1},
                "restartPolicy": {"enum": ["Default", "RecreateGroupOnPodRestart", "None"]},
                "leaderTemplate": {"type": "object"},
                "workerTemplate": {"type": "object"},
            },
        },
    },
}


def manifests(overrides, **fields):
    judgement = dry(f"{overrides} scheduler=kubernetes", **fields)
    assert judgement.verdict != "reject", judgement.findings
    text = plan_launch(judgement.launch).files["manifests.yaml"]
    return {one["kind"]: one for one in yaml.safe_load_all(text)}


def templates(found):
    if "LeaderWorkerSet" in found:
        group = found["LeaderWorkerSet"]["spec"]["leaderWorkerTemplate"]
        return [group["leaderTemplate"], group["workerTemplate"]]
    return [(found.get("Job") or found["Deployment"])["spec"]["template"]]


def container(template):
    return template["spec"]["containers"][0]


def validate(one, release="1.33"):
    if one["kind"] != "LeaderWorkerSet":
        return kubernetes_validate.validate(one, release, strict=True)
    jsonschema.validate(one["spec"], LEADER_WORKER_SPEC)
    for template in templates({"LeaderWorkerSet": one}):
        pod = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": one["metadata"], "template": template}
        validate(pod, release)
    return release


@pytest.mark.parametrize(
    ("overrides", "kinds"),
    [
        ("model=flux platform=cuda parallel=usp4 kubernetes.claim=c", {"Job"}),
        ("model=flux platform=npu parallel=usp4 platform.nodes=2", {"Job", "Service"}),
        ("model=sd3 backend=xdit platform=cuda kubernetes.namespace=team", {"Job"}),
        ("model=smollm2 platform=cpu", {"Deployment", "Service"}),
        ("model=qwen3-omni platform=cuda", {"Deployment", "Service"}),
        (R1, {"LeaderWorkerSet", "Service"}),
    ],
)
def test_manifests_are_valid_and_hold_nothing_of_this_machine(overrides, kinds):
    found = manifests(overrides)
    assert set(found) == {"ConfigMap", *kinds}
    for one in found.values():
        validate(one)
    text = json.dumps(found)
    assert sys.executable not in text and str(PACKAGE) not in text and len(text) < 2**18
    if "Service" in found:
        selector = found["Service"]["spec"]["selector"].items()
        chosen = [selector <= template["metadata"]["labels"].items() for template in templates(found)]
        assert chosen == [True, False][: len(chosen)]


def test_the_schemas_refuse_a_misspelt_field():
    found = manifests(R1)
    container(templates(found)[1])["volumeMount"] = []
    with pytest.raises(kubernetes_validate.ValidationError):
        validate(found["LeaderWorkerSet"])


def test_each_ascend_node_gets_its_devices_and_only_the_leader_is_probed():
    leader, follower = map(container, templates(manifests(R1)))
    assert leader["resources"]["limits"] == follower["resources"]["limits"] == {"huawei.com/Ascend910": "8"}
    assert leader["startupProbe"]["httpGet"] == {"path": "/health", "port": 8000}
    assert not [key for key in follower if key.endswith("Probe")]


def test_keys_come_from_the_secret():
    found = manifests("model=smollm2 platform=cuda +engine.args.api-key=very-secret kubernetes.secret=mine")
    assert "very-secret" not in json.dumps(found) and "<hidden>" not in json.dumps(found)
    env = {one["name"]: one["valueFrom"]["secretKeyRef"] for one in container(templates(found)[0])["env"]}
    assert env["VLLM_API_KEY"] == {"name": "mine", "key": "VLLM_API_KEY", "optional": False}
    assert env["HF_TOKEN"]["optional"]


def test_names_that_go_would_read_as_numbers_are_quoted():
    launch = dry("model=flux platform=cuda scheduler=kubernetes", kubernetes={"namespace": "1e5"}).launch
    assert 'namespace: "1e5"' in plan_launch(launch).files["manifests.yaml"]


def run_pod(found, template, rank, tmp_path):
    """Do what the kubelet would, with an engine that prints its arguments and variables."""
    code, work, tools = (tmp_path / name for name in ("launch", "work", "bin"))
    for folder in (code, work, tools):
        folder.mkdir(exist_ok=True)
    for name, text in found["ConfigMap"]["data"].items():
        (code / name).write_text(text, encoding="utf-8")
    show = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)]))"
    (tools / "python3").write_text(
        f'#!/bin/sh\ncase "$1" in */node.py) exec {sys.executable} -I -S "$@";; esac\n'
        f"exec {sys.executable} -c '{show}' \"$@\"\n"
    )
    (tools / "python3").chmod(0o755)
    given = {"$(NODE_RANK)": str(rank), "$(LWS_LEADER_ADDRESS)": "127.0.0.1"}
    args = [given.get(word, word.replace("/launch/", f"{code}/")) for word in container(template)["args"]]
    env = {"PATH": f"{tools}:{os.defpath}"}
    done = subprocess.run([*container(template)["command"], *args], cwd=work, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_pods_run_their_own_share_with_the_users_text_intact(tmp_path):
    found = manifests(R1, env={"NOTE": AWKWARD}, engine={"args": {"served-model-name": AWKWARD}})
    for rank, template in enumerate(templates(found)):
        argv, env = run_pod(found, template, rank, tmp_path)
        assert argv[argv.index("--served-model-name") + 1] == env["NOTE"] == AWKWARD
        assert argv[argv.index("--data-parallel-address") + 1] == env["HCCL_IF_IP"] == "127.0.0.1"
        assert argv[argv.index("--host") + 1] == "0.0.0.0"
        assert env["HCCL_SOCKET_IFNAME"] == "lo" and "ASCEND_RT_VISIBLE_DEVICES" not in env
        assert ("--headless" in argv) == bool(rank)


def test_a_job_finds_its_worker_and_its_prompts(tmp_path):
    found = manifests("model=flux platform=cuda", prompts=[AWKWARD])
    argv, _ = run_pod(found, templates(found)[0], 0, tmp_path)
    assert argv[-2:] == ["/launch/run_diffusers.py", "job.json"]
    assert {"run_diffusers.py", "families.py"} <= set(found["ConfigMap"]["data"])
    assert json.loads((tmp_path / "work/job.json").read_bytes())["requests"][0]["prompts"] == [AWKWARD]


def test_starting_only_says_what_to_apply(tmp_path):
    launch = dry(f"{R1} scheduler=kubernetes kubernetes.name=r1").launch
    text = start(launch, plan_launch(launch), tmp_path)
    assert f"kubectl apply -f {tmp_path}/manifests.yaml" in text and "service/r1-api 8000" in text
