"""Apply a plan's objects, in place of whatever an earlier run left under the name."""

import json
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

import msgspec

from launcher.core.errors import RunError
from launcher.core.files import write_atomically
from launcher.core.launch import Launch
from launcher.core.plan import Plan
from launcher.schedulers.dispatch import HANDLE_FILE
from launcher.schedulers.kubernetes import keys, workloads
from launcher.schedulers.kubernetes.applied import OWNER, RESOURCES, Applied, delete
from launcher.schedulers.kubernetes.cluster import Cluster
from launcher.schedulers.kubernetes.kubectl import Kubectl, KubectlError
from launcher.schedulers.kubernetes.manifests import keys_of
from launcher.schedulers.kubernetes.pod import Manifest
from launcher.schedulers.kubernetes.units import Unit
from launcher.schedulers.kubernetes.workloads import INSTANCE, is_large, labels, templates_of
from launcher.schedulers.process.grace import stop_grace

SERVER_SIDE = ("--server-side", "--force-conflicts")


def apply(launch: Launch, plan: Plan, units: list[Unit], cluster: Cluster, folder: Path) -> Applied:
    name, objects = units[0].instance, [one for unit in units for one in workloads.objects(unit)]
    kubectl, run = cluster.kubectl, token_hex(8)
    try:
        secrets = _with_keys(launch, plan, name, objects, kubectl, run, folder)
        everything = [*secrets, *objects]
        for one in everything:
            one["metadata"]["labels"] = labels(name) | {OWNER: run}
        kinds = tuple(dict.fromkeys(one["kind"] for one in everything))
        url = f"http://{kubectl.host_of(units[-1].service)}:{plan.server.port}" if plan.server else None
        applied = Applied(kubectl, name, run, kinds, max(stop_grace(unit.launch) for unit in units), url)
        _require_our_names(applied, objects)
        older = f"{applied.selector},{OWNER},{OWNER}!={run}"
        if "Job" in applied.kinds:  # a Job cannot be changed
            kubectl("delete", "jobs.batch", name, "--ignore-not-found")
        # A refusal must not leave an earlier run half replaced.
        _send(kubectl, secrets, objects, "--dry-run=server")
    except KubectlError as problem:
        raise RunError(f"Kubernetes did not take {name}: {problem}") from None
    # First, so that `launch stop` finds the objects even if the launcher dies now.
    write_atomically(folder / HANDLE_FILE, msgspec.json.encode(applied.handle))
    try:
        _send(kubectl, secrets, objects)
    except KubectlError as problem:
        with suppress(RunError):
            delete(applied, folder)
        raise RunError(f"Kubernetes did not take {name}: {problem}") from None
    with suppress(KubectlError):  # it still deletes the kinds that the user may list
        kubectl("delete", cluster.resources, older, "--wait=false")
    return applied


def _with_keys(
    launch: Launch, plan: Plan, name: str, objects: list[Manifest], kubectl: Kubectl, run: str, folder: Path
) -> list[Manifest]:
    """The run's own Secret, if it needs one. The pods in `objects` are pointed at it."""
    if not (needed := keys_of(plan)):
        return []
    earlier = keys.read_secret(kubectl, keys.secret_name(name))
    if not (values := keys.own_keys(launch, needed, kubectl, earlier, folder)):
        return []
    secret = keys.own_secret(name, values, earlier, run)
    for one in objects:
        for template in templates_of(one):
            keys.use_secret(template, secret)
    return [secret]


def _require_our_names(applied: Applied, objects: list[Manifest]) -> None:
    """An apply would take over another program's object of the same name, and a stop would delete it."""
    names = [f"{RESOURCES[one['kind']]}/{one['metadata']['name']}" for one in objects]
    for one in applied.kubectl.get(*names):
        found = one["metadata"].get("labels", {})
        if found.get(INSTANCE) != applied.name or not (OWNER in found or found == labels(applied.name)):
            raise RunError(
                f"the {one['kind']} {one['metadata']['name']} exists, and launch did not make it. "
                "Choose another kubernetes.name."
            )


def _send(kubectl: Kubectl, secrets: list[Manifest], objects: list[Manifest], *flags: str) -> None:
    """A plain apply would copy a Secret's values into an annotation, which `kubectl get` shows."""
    for items, server_side in ((secrets, True), (objects, is_large(objects))):
        if items:
            text = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
            kubectl("apply", *(SERVER_SIDE if server_side else ()), *flags, "-f", "-", stdin=text)
