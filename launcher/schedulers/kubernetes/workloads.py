"""The objects around the pods: what keeps them running, and what reaches them."""

import hashlib
import json

from launcher.schedulers.kubernetes.pod import Manifest, pod
from launcher.schedulers.kubernetes.units import Unit

JOB_INDEX = "metadata.annotations['batch.kubernetes.io/job-completion-index']"
WORKER_INDEX = "metadata.labels['leaderworkerset.sigs.k8s.io/worker-index']"
LEADER_WORKER_API = "leaderworkerset.x-k8s.io/v1"
LEADER_ADDRESS = "$(LWS_LEADER_ADDRESS)"
INSTANCE, COMPONENT = "app.kubernetes.io/instance", "app.kubernetes.io/component"
CHECKSUM, LOG_LABEL = "checksum/config", "launch/log-label"
LARGEST_APPLIED = 250_000  # plain `kubectl apply` copies each object into an annotation, which holds 256 KiB


def labels(name: str) -> dict[str, str]:
    return {INSTANCE: name}


def pod_labels(unit: Unit, place: str = "head") -> dict[str, str]:
    part = unit.part.replace(" ", "-")
    component = part if part and place == "head" else f"{part}-{place}".lstrip("-")
    return labels(unit.instance) | {COMPONENT: component}


def template(unit: Unit, place: str, spec: Manifest) -> Manifest:
    """Pods are replaced only when their template changes, so it holds a digest of the ConfigMap.

    The digest covers the pod's spec too, and so tells its pods from those of an earlier template.
    """
    notes = {CHECKSUM: hashlib.sha256(json.dumps([unit.files, spec], sort_keys=True).encode()).hexdigest()}
    if label := ", ".join(filter(None, (unit.part, "node {rank}" * (unit.nodes > 1)))):
        notes[LOG_LABEL] = label
    return {"metadata": {"labels": pod_labels(unit, place), "annotations": notes}, "spec": spec}


def templates_of(found: Manifest) -> list[Manifest]:
    """None for an object that is no workload."""
    spec = found.get("spec", {})
    holder = spec.get("leaderWorkerTemplate", spec)
    return [holder[name] for name in ("template", "leaderTemplate", "workerTemplate") if name in holder]


def is_large(manifests: list[Manifest]) -> bool:
    return any(len(json.dumps(one)) > LARGEST_APPLIED for one in manifests)


def objects(unit: Unit) -> list[Manifest]:
    namespace, several, server = unit.launch.spec.kubernetes.namespace, unit.nodes > 1, unit.role.server

    def named(api: str, kind: str, name: str = unit.name, **body: object) -> Manifest:
        metadata = {"name": name, "labels": labels(unit.instance)}
        metadata |= {"namespace": namespace} if namespace else {}
        return {"apiVersion": api, "kind": kind, "metadata": metadata, **body}

    if server is None:
        peers = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": labels(unit.instance)}
        rest = [named("batch/v1", "Job", spec=job(unit))]
        rest += [named("v1", "Service", spec=peers)] if several else []
    else:
        port = {"name": "http", "port": server.port, "targetPort": "http"}
        kind = (LEADER_WORKER_API, "LeaderWorkerSet") if several else ("apps/v1", "Deployment")
        rest = [
            named(*kind, spec=(leader_and_workers if several else deployment)(unit)),
            named("v1", "Service", unit.service, spec={"selector": pod_labels(unit), "ports": [port]}),
        ]
    return [named("v1", "ConfigMap", data=unit.files), *rest]


def job(unit: Unit) -> Manifest:
    """Several nodes make an indexed Job, because a LeaderWorkerSet restarts whatever finishes."""
    if unit.nodes == 1:
        return {"backoffLimit": 0, "template": template(unit, "head", pod(unit) | {"restartPolicy": "Never"})}
    each = pod(unit, f"{unit.name}-0.{unit.name}", JOB_INDEX)
    return {
        "completionMode": "Indexed",
        "completions": unit.nodes,
        "parallelism": unit.nodes,
        "backoffLimit": 0,
        "template": template(unit, "node", each | {"restartPolicy": "Never", "subdomain": unit.name}),
    }


def deployment(unit: Unit) -> Manifest:
    return {
        "replicas": 1,
        "strategy": {"type": "Recreate"},  # a rolling update would wait for a second set of devices
        "progressDeadlineSeconds": int(unit.launch.spec.timeouts.start) + 1,
        "selector": {"matchLabels": pod_labels(unit)},
        "template": template(unit, "head", pod(unit)),
    }


def leader_and_workers(unit: Unit) -> Manifest:
    return {
        "replicas": 1,
        "startupPolicy": "LeaderCreated",  # the leader is not ready before its workers have joined
        "leaderWorkerTemplate": {
            "size": unit.nodes,
            "restartPolicy": "RecreateGroupOnPodRestart",  # the leader's /health misses a lost worker
            "leaderTemplate": template(unit, "head", pod(unit, LEADER_ADDRESS)),
            "workerTemplate": template(unit, "follower", pod(unit, LEADER_ADDRESS, WORKER_INDEX)),
        },
    }
