"""The objects around the pods: what keeps them running, and what reaches them."""

import hashlib
import json

from launcher.core.launch import Launch
from launcher.core.plan import Plan
from launcher.schedulers.kubernetes.pod import Manifest, pod

JOB_INDEX = "metadata.annotations['batch.kubernetes.io/job-completion-index']"
WORKER_INDEX = "metadata.labels['leaderworkerset.sigs.k8s.io/worker-index']"
LEADER_ADDRESS = "$(LWS_LEADER_ADDRESS)"


def api_name(name: str) -> str:
    return f"{name}-api"  # a LeaderWorkerSet makes a headless Service of its own name


def labels(name: str, role: str = "") -> dict[str, str]:
    return {"app.kubernetes.io/instance": name} | ({"app.kubernetes.io/component": role} if role else {})


def template(name: str, role: str, spec: Manifest, files: dict[str, str]) -> Manifest:
    """Pods are replaced only when their template changes, so it holds a digest of the ConfigMap."""
    digest = {"checksum/config": hashlib.sha256(json.dumps(files, sort_keys=True).encode()).hexdigest()}
    return {"metadata": {"labels": labels(name, role), "annotations": digest}, "spec": spec}


def objects(launch: Launch, plan: Plan, name: str, files: dict[str, str]) -> list[Manifest]:
    namespace, several = launch.spec.kubernetes.namespace, len(plan.processes) > 1

    def named(api: str, kind: str, own_name: str = name, **body: object) -> Manifest:
        metadata = {"name": own_name, "labels": labels(name)} | (
            {"namespace": namespace} if namespace else {}
        )
        return {"apiVersion": api, "kind": kind, "metadata": metadata, **body}

    if plan.server is None:
        peers = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": labels(name)}
        rest = [named("batch/v1", "Job", spec=job(launch, plan, name, files))]
        rest += [named("v1", "Service", spec=peers)] if several else []
    else:
        port = {"name": "http", "port": plan.server.port, "targetPort": "http"}
        kind = ("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet") if several else ("apps/v1", "Deployment")
        rest = [
            named(*kind, spec=(leader_and_workers if several else deployment)(launch, plan, name, files)),
            named("v1", "Service", api_name(name), spec={"selector": labels(name, "head"), "ports": [port]}),
        ]
    return [named("v1", "ConfigMap", data=files), *rest]


def job(launch: Launch, plan: Plan, name: str, files: dict[str, str]) -> Manifest:
    """Several nodes make an indexed Job, because a LeaderWorkerSet restarts whatever finishes."""
    nodes = len(plan.processes)
    if nodes == 1:
        once = pod(launch, plan, name) | {"restartPolicy": "Never"}
        return {"backoffLimit": 0, "template": template(name, "head", once, files)}
    each = pod(launch, plan, name, f"{name}-0.{name}", JOB_INDEX) | {
        "restartPolicy": "Never",
        "subdomain": name,
    }
    return {
        "completionMode": "Indexed",
        "completions": nodes,
        "parallelism": nodes,
        "backoffLimit": 0,
        "template": template(name, "node", each, files),
    }


def deployment(launch: Launch, plan: Plan, name: str, files: dict[str, str]) -> Manifest:
    return {
        "replicas": 1,
        "strategy": {"type": "Recreate"},  # a rolling update would wait for a second set of devices
        "progressDeadlineSeconds": int(launch.spec.timeouts.start) + 1,
        "selector": {"matchLabels": labels(name, "head")},
        "template": template(name, "head", pod(launch, plan, name), files),
    }


def leader_and_workers(launch: Launch, plan: Plan, name: str, files: dict[str, str]) -> Manifest:
    return {
        "replicas": 1,
        "startupPolicy": "LeaderCreated",  # the leader is not ready before its workers have joined
        "leaderWorkerTemplate": {
            "size": len(plan.processes),
            "restartPolicy": "RecreateGroupOnPodRestart",  # the leader's /health misses a lost worker
            "leaderTemplate": template(name, "head", pod(launch, plan, name, LEADER_ADDRESS), files),
            "workerTemplate": template(
                name, "follower", pod(launch, plan, name, LEADER_ADDRESS, WORKER_INDEX), files
            ),
        },
    }
