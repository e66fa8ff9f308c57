"""A plan's roles as Kubernetes runs them: each has a workload, a ConfigMap and perhaps a Service."""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from launcher.core.launch import Launch
from launcher.core.plan import HEAD, ROUTER, Plan, Process, Role, node_marker
from launcher.core.tables import WORKERS
from launcher.facts.pod_scripts import pod_scripts
from launcher.facts.scheduling import CODE_FOLDER, router_image
from launcher.schedulers.node import fill
from launcher.schedulers.placed import NODES_FILE, nodes_text

MANIFEST_FILE = "manifests.yaml"
# Controllers append to a name, and the result must still fit a label of 63 characters.
LONGEST_NAME, LONGEST_MODEL_NAME = 50, 30


class Unit(NamedTuple):
    instance: str  # the launch's name
    part: str  # such as "decode 0"; empty for a launch without a router
    launch: Launch  # of this engine
    role: Role
    files: dict[str, str]  # in its ConfigMap

    @property
    def name(self) -> str:
        return unit_name(self.instance, self.part)

    @property
    def service(self) -> str:
        return api_name(self.instance if self.is_router else self.name)

    @property
    def is_router(self) -> bool:
        return self.role.name == ROUTER

    @property
    def nodes(self) -> int:
        return len(self.role.processes)

    @property
    def image(self) -> str:
        return router_image(self.launch) if self.is_router else self.launch.image


def api_name(name: str) -> str:
    return f"{name}-api"  # a LeaderWorkerSet makes a headless Service of its own name


def name_of(launch: Launch) -> str:
    """A Job cannot be changed, so by default each different launch has a name of its own."""
    spec = launch.spec
    if name := spec.kubernetes.name or spec.serve.name:
        if re.fullmatch(rf"[a-z]([a-z0-9-]{{0,{LONGEST_NAME - 2}}}[a-z0-9])?", name):
            return name
        return _derived(name, name.encode())
    return _derived(spec.model.name, msgspec.json.encode(spec))


def _derived(text: str, identity: bytes) -> str:
    plain = re.sub(r"[^a-z0-9]+", "-", text.lower())[:LONGEST_MODEL_NAME].strip("-")
    return "-".join(filter(None, ("launch", plain, hashlib.sha256(identity).hexdigest()[:6])))


def unit_name(instance: str, part: str) -> str:
    ending = f"-{part.replace(' ', '-')}" if part else ""
    if len(instance + ending) > LONGEST_NAME:
        instance = (
            instance[: LONGEST_NAME - len(ending) - 6] + hashlib.sha256(instance.encode()).hexdigest()[:6]
        )
    return instance + ending


def for_pods(launch: Launch, plan: Plan) -> Plan:
    """With the paths of the image, and the addresses that a pod knows."""
    plan, name = plan.with_processes(lambda process: _in_image(process, launch)), name_of(launch)
    if not launch.roles:
        return plan
    services = {
        node_marker(one.processes[0].node): api_name(unit_name(name, plan.name_of(one)))
        for one in plan.engines
    }
    engines = [_filled(one, {node_marker(one.processes[0].node): HEAD}) for one in plan.engines]
    router = plan.roles[-1]
    (process,) = router.processes
    process = replace(process, argv=(launch.spec.router.python or "python3", *process.argv[1:]))
    return replace(plan, roles=(*engines, _filled(replace(router, processes=(process,)), services)))


def _filled(role: Role, values: dict[str, str]) -> Role:
    processes = (
        replace(
            one,
            argv=tuple(fill(word, values) for word in one.argv),
            env={name: fill(value, values) for name, value in one.env.items()},
        )
        for one in role.processes
    )
    return replace(role, processes=tuple(processes))


def _in_image(process: Process, launch: Launch) -> Process:
    """This machine's interpreter and scripts are not in the image."""
    python, *words = process.argv
    if python == launch.python and not launch.spec.engine.python:
        python = "python3"
    moved = (f"{CODE_FOLDER}/{Path(word).name}" if word.startswith(f"{WORKERS}/") else word for word in words)
    return replace(process, argv=(python, *moved))


def units_of(launch: Launch, plan: Plan) -> list[Unit]:
    files = {name: text for name, text in plan.files.items() if name != MANIFEST_FILE}
    scripts, name = pod_scripts(workers=launch.backend.has_worker), name_of(launch)
    units = []
    for role in plan.roles:
        own = launch.roles.get(role.name, launch)
        nodes = {NODES_FILE: nodes_text(own, role.processes, files=list(files))}
        units.append(
            Unit(name, plan.name_of(role) if launch.roles else "", own, role, files | nodes | scripts)
        )
    return units
