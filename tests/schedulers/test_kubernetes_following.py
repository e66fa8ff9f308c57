"""How pods' statuses are read, and what stops a launch before anything is applied."""

import pytest
from helpers import dry

from launcher.core.errors import RunError
from launcher.schedulers.dispatch import plan_launch, submit
from launcher.schedulers.kubernetes.crashes import Crashes
from launcher.schedulers.kubernetes.sight import Pod, Sight, Workload
from launcher.schedulers.kubernetes.waits import why_waiting

RUNNING, BACKING_OFF = {"running": {}}, {"waiting": {"reason": "CrashLoopBackOff"}}


def pod(state, restarts=0, uid="1", component="head", **metadata):
    status = {
        "containerStatuses": [{"name": "engine", "state": state, "restartCount": restarts}],
    }
    metadata |= {"name": "p", "uid": uid, "labels": {"app.kubernetes.io/component": component}}
    return Pod({"metadata": metadata, "spec": {"nodeName": "n"}, "status": status})


def sight(*pods):
    workloads = ({"kind": "Deployment", "metadata": {"name": str(n)}, "spec": {}} for n in range(len(pods)))
    return Sight([Workload(found, [one]) for found, one in zip(workloads, pods, strict=True)], False)


@pytest.mark.parametrize(
    ("reason", "message", "outlook"),
    [
        ("ErrImagePull", "pull access denied, repository does not exist", "hopeless"),
        ("InvalidImageName", "couldn't parse image name", "hopeless"),
        ("ErrImagePull", "429 Too Many Requests", "stuck"),
        ("ImagePullBackOff", "dial tcp: i/o timeout", "stuck"),
        ("CreateContainerConfigError", 'secret "keys" not found', "stuck"),
    ],
)
def test_only_an_image_that_cannot_come_is_hopeless(reason, message, outlook):
    wait = why_waiting(sight(pod(RUNNING), pod({"waiting": {"reason": reason, "message": message}})), None)
    assert message in wait.reason and wait.outlook == outlook


def test_busy_devices_are_a_queue():
    condition = {"type": "PodScheduled", "status": "False", "message": "2 Insufficient nvidia.com/gpu"}
    waiting = Pod({"metadata": {"name": "p"}, "status": {"conditions": [condition]}})
    assert why_waiting(sight(waiting), None).outlook == "queued"


@pytest.mark.parametrize(
    ("allowed", "looks", "fails"),
    [
        (0, [pod(RUNNING), pod(RUNNING, 1)], True),
        (0, [pod(BACKING_OFF, 4)], True),
        (0, [pod(RUNNING, 4), pod(RUNNING, 4)], False),
        (0, [pod(RUNNING), pod({"terminated": {}}, deletionTimestamp="now"), pod(RUNNING, uid="2")], False),
        (1, [pod(RUNNING), pod({"terminated": {}}), pod(BACKING_OFF), pod(RUNNING, 1)], False),
        (1, [pod(RUNNING), pod(RUNNING, 1), pod(RUNNING, 1, uid="2")], True),
    ],
)
def test_crashes_count_once_and_only_from_the_apply_on(allowed, looks, fails):
    crashes = Crashes(allowed)
    assert any(crashes.culprit(sight(one)) for one in looks) == fails


@pytest.mark.parametrize(("ended", "fails"), [("12:00:00", False), ("10:00:02", True)])
def test_a_router_may_give_up_on_engines_that_wait_but_not_crash(ended, fails):
    state = {"terminated": {"startedAt": "2026-01-01T10:00:00Z", "finishedAt": f"2026-01-01T{ended}Z"}}
    assert bool(Crashes(0).culprit(sight(pod(state, component="router")))) == fails


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (None, "kubectl is not on PATH"),
        ("echo 'error: current-context must exist' >&2; exit 1", "has no cluster to use"),
        ("[ $1 = config ] || { echo connection refused >&2; exit 1; }", "cannot reach .* connection refused"),
        ("echo apps/v1 v1", "needs LeaderWorkerSet"),
    ],
)
def test_an_early_error_leaves_no_handle(script, said, tmp_path, monkeypatch):
    words = "model=deepseek-r1 platform=npu platform.nodes=2 parallel=dp4_tp4_ep"
    launch = dry(f"{words} scheduler=kubernetes kubernetes.apply=true").launch
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    if script:
        (tmp_path / "kubectl").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "kubectl").chmod(0o755)
    with pytest.raises(RunError, match=said):
        submit(launch, plan_launch(launch), tmp_path)
    assert not (tmp_path / "handle.json").exists()
