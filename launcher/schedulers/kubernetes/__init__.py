"""Kubernetes: manifests for `kubectl apply`. Only under kubernetes.apply does anything reach a cluster."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace as replace_field
from pathlib import Path

from msgspec.structs import replace

from launcher.core.errors import RunError
from launcher.core.files import write_atomically
from launcher.core.launch import Launch
from launcher.core.plan import DEFAULT_PORT, Plan
from launcher.schedulers.interface import Handle, State, Submission
from launcher.schedulers.kubernetes.manifests import by_hand, manifest_text
from launcher.schedulers.kubernetes.units import MANIFEST_FILE, for_pods, name_of, units_of
from launcher.schedulers.kubernetes.workloads import is_large, objects
from launcher.schedulers.placed import placed_plan


def plan(launch: Launch) -> Plan:
    # A Service reaches a pod at the pod's own address.
    placed = placed_plan(launch, host="0.0.0.0", port=launch.spec.serve.port or DEFAULT_PORT)
    placed = for_pods(launch, placed)
    manifests = [one for unit in units_of(launch, placed) for one in objects(unit)]
    submit = ("kubectl", "apply", *["--server-side"] * is_large(manifests), "-f", MANIFEST_FILE)
    return replace(placed, files=placed.files | {MANIFEST_FILE: manifest_text(manifests)}, submit=submit)


def submit(launch: Launch, plan: Plan, folder: Path) -> Submission:
    if not launch.spec.kubernetes.apply:
        return Submission(Handle("kubernetes", name_of(launch)), notice=by_hand(launch, plan, folder))
    from launcher.schedulers.kubernetes.apply import apply
    from launcher.schedulers.kubernetes.cluster import connect
    from launcher.schedulers.kubernetes.job import KubernetesJob

    cluster = connect(launch.spec, plan)
    # Only a name that the user gave asks to replace a run.
    if not (launch.spec.kubernetes.name or launch.spec.serve.name) and cluster.has_run(name_of(launch)):
        launch, plan = _renamed(launch, folder)
    units = units_of(launch, plan)
    applied = apply(launch, plan, units, cluster, folder)
    return Submission(applied.handle, KubernetesJob(applied, units, folder))


def _renamed(launch: Launch, folder: Path) -> tuple[Launch, Plan]:
    settings = replace(launch.spec.kubernetes, name=f"{name_of(launch)}-{os.urandom(2).hex()}")
    launch = replace_field(launch, spec=replace(launch.spec, kubernetes=settings))
    renamed = plan(launch)
    write_atomically(folder / MANIFEST_FILE, renamed.files[MANIFEST_FILE])
    return launch, renamed


def state(handle: Handle, folder: Path) -> State:
    from launcher.schedulers.kubernetes import status

    return status.glance(handle, folder).state


def condition(handle: Handle, folder: Path) -> str:
    """For `launch ps`, when no launcher follows the run."""
    from launcher.schedulers.kubernetes import status

    return status.glance(handle, folder).condition


def url(handle: Handle, folder: Path) -> str | None:
    from launcher.schedulers.kubernetes.applied import applied_by

    applied = applied_by(handle)
    return applied.url if applied else None


def logs(handle: Handle, folder: Path, follow: bool) -> Iterator[str]:
    from launcher.schedulers.kubernetes import status

    return status.lines(handle, folder, follow)


def stop(handle: Handle, folder: Path) -> None:
    from launcher.schedulers.kubernetes.applied import applied_by, delete

    if not (applied := applied_by(handle)):
        command = shlex.join(["kubectl", "delete", "-f", str(folder / MANIFEST_FILE)])
        raise RunError(f"launch only wrote the manifests of {handle.id}. If you applied them, run: {command}")
    if not applied.is_deleted(folder):
        delete(applied, folder)
