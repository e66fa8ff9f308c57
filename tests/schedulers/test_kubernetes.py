"""Manifests against the published schemas, and their pods' commands really run."""

import json
import os
import subprocess
import sys
from bisect import bisect
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import yaml
from helpers import codes, dry

from launcher.core.tables import PACKAGE
from launcher.schedulers.dispatch import plan_launch, submit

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
    alive = leader["livenessProbe"]
    assert alive["failureThreshold"] * alive["periodSeconds"] == 600  # timeouts.request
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


def run_pod(found, template, rank, tmp_path, key="a-key"):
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
    env = {"PATH": f"{tools}:{os.defpath}", "TMPDIR": str(tmp_path), "VLLM_API_KEY": key}
    argv = [*container(template)["command"], *args]
    return json.loads(subprocess.run(argv, cwd=work, env=env, stdout=subprocess.PIPE, check=True).stdout)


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
    argv, env = run_pod(found, templates(found)[0], 0, tmp_path)
    assert argv[-2:] == ["/launch/run_diffusers.py", "job.json"]
    assert "run_diffusers.py" in found["ConfigMap"]["data"]
    for name in ("pipelines.py", "splits/layout.py", "miniature/presets.yaml"):
        assert Path(env["PYTHONPATH"], name).read_bytes() == (PACKAGE / "workers" / name).read_bytes()
    assert json.loads((tmp_path / "work/job.json").read_bytes())["requests"][0]["prompts"] == [AWKWARD]


def test_starting_only_says_what_to_apply(tmp_path):
    launch = dry(f"{R1} scheduler=kubernetes kubernetes.name=r1").launch
    text = submit(launch, plan_launch(launch), tmp_path).notice
    assert f"kubectl apply -f {tmp_path}/manifests.yaml" in text and "service/r1-api 8000" in text


SMALL = "model=smollm2 platform=cuda"


def variables(found):
    return {
        one["name"]: one.get("value") or one["valueFrom"] for one in container(templates(found)[0])["env"]
    }


def test_a_server_does_not_come_up_without_a_key(tmp_path):
    found = manifests(SMALL)
    assert not variables(found)["VLLM_API_KEY"]["secretKeyRef"]["optional"]
    with pytest.raises(subprocess.CalledProcessError):
        run_pod(found, templates(found)[0], 0, tmp_path, key="")
    found = manifests(f"{SMALL} serve.key=none")
    assert variables(found)["VLLM_API_KEY"]["secretKeyRef"]["optional"]
    assert "serve" in run_pod(found, templates(found)[0], 0, tmp_path, key="")[0]


def test_the_line_that_creates_the_secret_keeps_the_key_off_the_command_line(tmp_path):
    launch = dry(f"{SMALL} scheduler=kubernetes kubernetes.namespace=team").launch
    text = submit(launch, plan_launch(launch), tmp_path).notice
    (line,) = (line for line in text.splitlines() if "create secret" in line)
    script = f'kubectl() {{ echo "$*"; cat; }}; VLLM_API_KEY="a key"; {line}'
    argv, fed = subprocess.check_output(["sh", "-c", script], text=True).splitlines()
    assert argv == "-n team create secret generic launch-secrets --from-env-file=/dev/stdin"
    assert fed == "VLLM_API_KEY=a key" and "/invocations" in text


@pytest.mark.parametrize("launch", [SMALL, R1])
@pytest.mark.parametrize("change", ["engine.max_model_len=2000", "+env.NOTE=a"])
def test_a_changed_setting_replaces_the_pods(launch, change):
    old, same, new = (templates(manifests(f"{launch} kubernetes.name=a {more}")) for more in ("", "", change))
    assert old == same and all(one != other for one, other in zip(old, new, strict=True))


def test_downloads_go_to_the_claim():
    env = variables(manifests(f"{R1} kubernetes.claim=c"))
    assert all(env[name].startswith("/data/") for name in ("HF_HOME", "MODELSCOPE_CACHE", "VLLM_CACHE_ROOT"))


@pytest.mark.parametrize(
    ("device", "tag", "resource"),
    [("910B3", "", "Ascend910"), ("910C", "-a3", "Ascend910"), ("950PR", "-a5", "npu")],
)
def test_each_ascend_series_has_its_image_and_resource(device, tag, resource):
    engine = container(templates(manifests(f"model=smollm2 platform=npu platform.device={device}"))[0])
    assert engine["image"] == f"quay.io/ascend/vllm-ascend:v0.23.0{tag}"
    assert engine["resources"]["limits"] == {f"huawei.com/{resource}": "1"}


def test_host_memory_is_requested_and_not_limited():
    words = "model=flux platform=cuda parallel=usp4"
    estimated, given = (
        container(templates(manifests(f"{words} {more}"))[0])["resources"]
        for more in ("", "kubernetes.memory=9Gi")
    )
    assert int(estimated["requests"]["memory"].removesuffix("Gi")) > 30  # the weights pass through the host
    assert given["requests"]["memory"] == "9Gi" and "memory" not in estimated["limits"]


def test_every_pod_outlasts_the_servers_drain():
    found = manifests(f"{R1} +engine.args.shutdown-timeout=120")
    validate(found["LeaderWorkerSet"])
    leader, follower = templates(found)
    assert all(one["spec"]["terminationGracePeriodSeconds"] > 120 for one in (leader, follower))
    assert container(follower)["lifecycle"]["preStop"]["exec"]["command"] == ["sleep", "120"]
    assert "lifecycle" not in container(leader)


def test_a_config_map_is_refused_only_near_its_limit():
    def judged(count):
        return dry("model=flux platform=cuda scheduler=kubernetes", prompts=["狐狸 " * 40] * count)

    too_many = bisect(range(5000), False, key=lambda count: "kubernetes-size" in codes(judged(count)))
    plan = plan_launch(judged(too_many - 1).launch)
    data = next(yaml.load_all(plan.files["manifests.yaml"], yaml.CSafeLoader))["data"]
    assert 0.99 * 2**20 < sum(len(text.encode()) for text in data.values()) <= 2**20
    assert "--server-side" in plan.submit and "--server-side" not in plan_launch(judged(9).launch).submit


def test_the_interpreters_tools_are_on_the_pods_path(tmp_path):
    python = tmp_path / "venv/python"
    python.parent.mkdir()
    python.symlink_to(tmp_path / "bin/python3")
    found = manifests(f"{SMALL} engine.python={python}")
    assert run_pod(found, templates(found)[0], 0, tmp_path)[1]["PATH"].startswith(f"{python.parent}:")
