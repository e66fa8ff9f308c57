"""kubernetes.apply on a real control plane. Where pods must run, the test plays their node."""

import json
import os
import signal
from base64 import b64decode
from pathlib import Path

import httpx
import psutil
import pytest
import yaml
from command_line import until
from engines.loopback_kubernetes import kubernetes_cluster
from engines.played_node import PlayedNode, accepts
from helpers import dry

from launcher.facts.ports import free_port
from launcher.schedulers.dispatch import plan_launch

SERVER = ("model=smollm2", "platform=cuda", "serve.canary=false")
R1 = "model=deepseek-r1 platform=npu platform.nodes=2 parallel=dp4_tp4_ep"
PLACED = (
    "kubernetes.cpu=2500m +kubernetes.node_selector.nvidia.com/gpu.count=8 kubernetes.pull_secrets=registry "
    "kubernetes.tolerations=dedicated=ml:NoSchedule container.mounts=/hub:/models:ro kubernetes.claim=data"
)


@pytest.fixture(scope="module")
def cluster():
    with kubernetes_cluster() as cluster:
        yield cluster


@pytest.fixture
def namespace(cluster):
    return cluster.namespace()


@pytest.fixture
def applying(cluster, namespace, cli, tmp_path):
    """The overrides that apply a launch in the test's namespace."""
    cli.env |= cluster.env | {"XDG_STATE_HOME": str(tmp_path / "state")}
    cli.env.pop("VLLM_API_KEY", None)
    return "scheduler=kubernetes", "kubernetes.apply=true", f"kubernetes.namespace={namespace}"


@pytest.fixture
def node(cluster, namespace, applying, cli, tmp_path):
    with PlayedNode(cluster, namespace, tmp_path / "node") as node:
        cli.env |= node.env
        yield node


def listed(cli):
    return json.loads(cli("ps", "--json").stdout)["runs"]


def kubectls(namespace):
    every = psutil.process_iter(["cmdline"])
    return [one for one in every if f"--namespace={namespace}" in (one.info["cmdline"] or ())]


def assert_nothing_is_left(cluster, namespace, but=()):
    assert not cluster.pods(namespace)
    until(lambda: set(cluster.everything(namespace)) == set(but) and not kubectls(namespace), 60)


def test_every_kind_of_manifest_is_admitted(cluster, namespace):
    launches = [
        "model=flux platform=cuda parallel=usp4",
        "model=flux platform=npu parallel=usp4 platform.nodes=2 kubernetes.apply=true",
        "model=smollm2 platform=cpu",
        "model=qwen3-omni platform=cuda",
        f"{R1} +engine.args.shutdown-timeout=60",
        "model=smollm2 platform=cuda serve.replicas=2",
        f"model=smollm2 platform=npu roles.decode.replicas=2 kubernetes.name={'a' * 50}",
        f"{R1} roles.decode.replicas=1",
    ]
    judged = [dry(f"{words} scheduler=kubernetes {PLACED}") for words in launches]
    assert not [one.findings for one in judged if one.verdict == "reject"]
    text = "---\n".join(plan_launch(one.launch).files["manifests.yaml"] for one in judged)
    manifests = list(yaml.load_all(text, yaml.CSafeLoader))
    assert {one["kind"] for one in manifests} == {
        "ConfigMap",
        "Service",
        "Deployment",
        "Job",
        "LeaderWorkerSet",
    }
    admit = ("create", "-n", namespace, "--dry-run=server", "--validate=strict", "-f", "-")
    assert len(cluster(*admit, stdin=text).splitlines()) == len(manifests)
    # No controller makes a LeaderWorkerSet's pods here, so its templates are tried as pods.
    groups = [one["spec"]["leaderWorkerTemplate"] for one in manifests if one["kind"] == "LeaderWorkerSet"]
    templates = [group[name] for group in groups for name in ("leaderTemplate", "workerTemplate")]
    pods = [
        {"apiVersion": "v1", "kind": "Pod", **one, "metadata": one["metadata"] | {"generateName": "a"}}
        for one in templates
    ]
    assert len(cluster(*admit, stdin=yaml.dump_all(pods)).splitlines()) == 6
    assert "unknown field" in cluster(*admit, stdin=text.replace("startupPolicy", "startPolicy"), status=1)


def test_a_changed_setting_makes_new_pods_and_stop_leaves_nothing(cluster, namespace, applying, cli):
    words = (*SERVER, *applying, "kubernetes.name=chat")
    older = cli.start(*words)
    cli.wait_for("no nodes available to schedule pods")
    (old_pod,), (old_run,) = cluster.pods(namespace), listed(cli)
    older.kill()
    older.wait()
    assert "no nodes available" in cli("ps").stdout and "no nodes available" in cli("logs", "chat").stdout

    newer = cli.start(*words, "engine.max_model_len=1000")
    uids = {old_pod["metadata"]["uid"]}
    (pod,) = until(lambda: [one for one in cluster.pods(namespace) if one["metadata"]["uid"] not in uids])
    cli("stop", old_run["dir"])
    assert [one["metadata"]["uid"] for one in cluster.pods(namespace)] == [pod["metadata"]["uid"]]
    keys = {path.read_text().strip() for path in cli.folder.glob("runs/*/api-key")}
    (secret,) = json.loads(cluster("get", "secrets", "-n", namespace, "-o", "json"))["items"]
    assert keys == {b64decode(secret["data"]["VLLM_API_KEY"]).decode()}

    cli.env["KUBECONFIG"] = os.devnull  # the handle knows the cluster
    cli("stop", "chat")
    newer.wait(60)
    assert_nothing_is_left(cluster, namespace)
    assert not listed(cli)
    cli("stop", old_run["dir"])


def test_another_shape_replaces_a_followed_run_and_ctrl_c_deletes_it(cluster, namespace, applying, cli):
    older = cli.start(*SERVER, *applying, "serve.name=chat", "serve.replicas=2")
    until(lambda: len(cluster.pods(namespace)) == 3)
    newer = cli.start(*R1.split(), *applying, "serve.name=chat")
    assert older.wait(120) == 1 and "a newer run has replaced chat" in cli.said()
    cli.wait_for("LeaderWorkerSet chat has not made its pods")
    until(lambda: not cluster.pods(namespace))
    kinds = {name.split("/")[0].split(".")[0] for name in cluster.everything(namespace)}
    assert kinds == {"leaderworkerset", "service", "configmap", "secret"}
    newer.send_signal(signal.SIGINT)
    assert newer.wait(60) == 130
    assert_nothing_is_left(cluster, namespace)


def test_a_server_outlives_its_launcher_its_engine_and_the_network(
    cluster, namespace, applying, node, cli, stand_in
):
    cluster(
        "create",
        "secret",
        "generic",
        "launch-secrets",
        "-n",
        namespace,
        "--from-literal=VLLM_API_KEY=the-teams-key",
    )
    port = free_port()
    launcher = cli.start(*SERVER, *applying, stand_in, "serve.name=chat", f"serve.port={port}")
    cli.wait_for(f"ready at http://chat-api.{namespace}.svc:{port}")
    cli.wait_for("port-forward service/chat-api")
    (folder,), (starts,) = cli.folder.glob("runs/*"), node.starts.values()
    assert (folder / "api-key").read_text() == "the-teams-key\n"
    (node.home / "cut").touch()
    starts[-1].kill()
    cli.wait_for("the cluster does not answer")
    (node.home / "cut").unlink()
    until(lambda: len(starts) == 2 and accepts(port) and "waiting" not in cli("ps").stdout)
    assert launcher.poll() is None
    launcher.terminate()
    launcher.wait(60)
    until(lambda: not kubectls(namespace))
    assert "ready" in cli("ps").stdout and "checked" in cli("logs", "chat").stdout
    follower = cli.start("logs", "-f", "chat")
    until(lambda: cli.said().count("Starting to load model") == 2)  # once for each start of the engine
    assert httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    kept = [path for path in (*folder.iterdir(), node.home / "calls") if path.name != "api-key"]
    assert not [path for path in kept if "the-teams-key" in path.read_text()]
    cli("stop", "chat")
    assert follower.wait(60) == 0
    assert_nothing_is_left(cluster, namespace, but=["secret/launch-secrets"])


def test_prefill_and_decode_come_up_behind_the_router(cluster, namespace, applying, node, cli, stand_in):
    ports = (f"serve.port={free_port()}", f"router.first_port={free_port()}")
    router = stand_in.replace("engine.", "router.")
    (run,) = cli.runs(*SERVER, *applying, stand_in, router, *ports, "roles.decode.replicas=1", "--detach")
    assert [one["role"] for one in run["servers"]] == ["prefill", "decode"]
    assert "decode received" in run["metrics"]["proof"]
    until(lambda: not kubectls(namespace))
    assert "[decode 0] " in cli("logs", run["dir"]).stdout
    cli("stop", run["dir"])
    assert_nothing_is_left(cluster, namespace)


def test_a_load_test_runs_in_the_pod_and_survives_a_dropped_tunnel(
    cluster, namespace, applying, node, cli, stand_in
):
    (node.home / "drop").touch()
    (run,) = cli.runs(*SERVER, *applying, stand_in, "workload=bench", f"serve.port={free_port()}")
    calls = (node.home / "calls").read_text()
    assert run["metrics"]["tokens_per_second"] and "exec -i" in calls and calls.count("port-forward") == 2
    assert_nothing_is_left(cluster, namespace)


def test_a_crash_fails_the_start_with_the_pods_log(cluster, namespace, applying, node, cli, stand_in):
    (run,) = cli.runs(*SERVER, *applying, stand_in, "+env.CONTEXT=many", status=1)
    assert "exit status 1" in run["error"] and run["diagnosis"]
    assert_nothing_is_left(cluster, namespace)


@pytest.mark.parametrize("fault", ["", "load"])
def test_a_job_gives_its_pictures_or_fails(cluster, namespace, applying, node, cli, stand_in, fault):
    words = ("model=flux", "platform=cuda", stand_in, f"+env.FAULT={fault}", "--prompt-file=rows.csv")
    (cli.folder / "rows.csv").write_text("prompt,name\na,\n狐狸,红 fox\n", "utf-8")
    (run,) = cli.runs(*applying, *words, status=int(bool(fault)))
    if fault:
        assert "the Job failed" in run["error"]
    else:
        made = sorted(node.home.glob("*/data/runs/*/outputs/*.png"))
        assert [Path(one).read_bytes() for one in run["outputs"]] == [one.read_bytes() for one in made] != []
        assert (
            Path(run["dir"], "index.jsonl").read_bytes() == (made[0].parents[1] / "index.jsonl").read_bytes()
        )
    assert_nothing_is_left(cluster, namespace)


def test_a_missing_image_fails_at_once(cluster, namespace, applying, node, cli):
    node.waiting = {"reason": "ErrImagePull", "message": "docker.io/library/typo:1: not found"}
    (run,) = cli.runs(*SERVER, *applying, "engine.image=typo:1", status=1)
    assert "cannot pull its image" in run["error"]
    assert_nothing_is_left(cluster, namespace)


def test_a_selector_that_fits_no_node_ends_at_the_time_out(cluster, namespace, applying, node, cli):
    selector = "+kubernetes.node_selector.nvidia.com/gpu.product=Tesla-T4"
    (run,) = cli.runs(*SERVER, *applying, selector, "timeouts.start=3", status=1)
    assert "didn't match Pod's node affinity/selector" in run["error"]


def test_a_quota_is_named_and_the_same_launch_twice_is_two_jobs(cluster, namespace, applying, cli):
    cluster("create", "quota", "small", "-n", namespace, "--hard=requests.cpu=1")
    launcher = cli.start("model=flux", "platform=cuda", *applying)
    cli.wait_for("cannot make its pods: Error creating: forbidden: exceeded quota: small")
    twin = cli.start("model=flux", "platform=cuda", *applying)
    until(lambda: len(cluster("get", "jobs", "-n", namespace, "-o", "name").split()) == 2)
    for one in (launcher, twin):
        one.terminate()
        assert one.wait(60) == 143
    assert_nothing_is_left(cluster, namespace)


def test_nothing_is_applied_without_access_or_over_another_programs_object(cluster, namespace, applying, cli):
    cluster("create", "configmap", "chat", "-n", namespace)
    assert "launch did not make it" in cli(*SERVER, *applying, "kubernetes.name=chat", status=1).stderr
    assert (
        'namespaces "absent" not found'
        in cli(*SERVER, *applying, "kubernetes.namespace=absent", status=1).stderr
    )
    guest = json.loads((cluster.home / "config").read_text()) | {"current-context": "guest"}
    (cli.folder / "guest").write_text(json.dumps(guest))
    cli.env["KUBECONFIG"] = "guest"
    assert "you are forbidden to list pods" in cli(*SERVER, *applying, status=1).stderr
    assert_nothing_is_left(cluster, namespace, but=["configmap/chat"])
    assert not listed(cli)
