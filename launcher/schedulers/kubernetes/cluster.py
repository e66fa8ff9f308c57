"""The user's cluster, once it is known to answer and to let this launch be followed."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from launcher.core.errors import RunError
from launcher.core.plan import Plan
from launcher.core.spec import RunSpec
from launcher.schedulers.kubernetes.applied import LEADER_WORKER_SETS, OWNER, RESOURCES
from launcher.schedulers.kubernetes.kubectl import Kubectl, KubectlError, current
from launcher.schedulers.kubernetes.workloads import INSTANCE, LEADER_WORKER_API

LWS_GUIDE = "https://lws.sigs.k8s.io/docs/installation/"
REACH_SECONDS = 20


class Cluster(NamedTuple):
    kubectl: Kubectl
    resources: str  # those of ours that it knows

    def has_run(self, name: str) -> bool:
        with suppress(KubectlError):
            return bool(self.kubectl.get("configmaps", f"--selector={INSTANCE}={name},{OWNER}"))
        return False


def connect(spec: RunSpec, plan: Plan) -> Cluster:
    kubectl = current(spec.kubernetes.namespace)
    try:
        groups = kubectl("api-versions", seconds=REACH_SECONDS).decode(errors="replace").split()
        denied = _denied(kubectl, spec, plan)
    except KubectlError as problem:
        raise RunError(f"kubectl cannot reach the cluster of context {kubectl.context}: {problem}") from None
    has_sets = LEADER_WORKER_API in groups
    if groups and not has_sets and any(role.server and len(role.processes) > 1 for role in plan.roles):
        raise RunError(
            "a server on several nodes needs LeaderWorkerSet, and the cluster lacks its CRD. "
            f"Install it ({LWS_GUIDE}), or use one node."
        )
    if denied:
        raise RunError(
            f"you are forbidden to {', '.join(denied)} in the namespace {kubectl.namespace}, so launch "
            "cannot follow. Ask for that access, set kubernetes.namespace, or leave out kubernetes.apply."
        )
    return Cluster(
        kubectl, ",".join(one for one in RESOURCES.values() if has_sets or one != LEADER_WORKER_SETS)
    )


def _denied(kubectl: Kubectl, spec: RunSpec, plan: Plan) -> list[str]:
    """Of what only the following needs. The apply itself shows the rest."""
    needs = ["list pods", "get pods/log"]
    needs += ["create pods/portforward"] if plan.server else []
    needs += ["create pods/exec"] if not plan.server or spec.workload == "bench" else []

    def is_denied(need: str) -> bool:
        words, _, part = need.partition("/")
        return kubectl.attempt("auth", "can-i", *words.split(), f"--subresource={part}").stdout[:2] == b"no"

    with ThreadPoolExecutor() as threads:
        return [need for need, no in zip(needs, threads.map(is_denied, needs), strict=True) if no]
