"""Slurm: a batch script in the run folder, which every node must share."""

import re
import shlex
import sys
from dataclasses import replace as replace_field
from pathlib import Path
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from launcher.core.launch import Launch
from launcher.core.plan import HEAD, Plan, Process
from launcher.core.secrets import HIDDEN, KEY_FILE, KEY_VARIABLE
from launcher.facts.mounts import mounts_of
from launcher.facts.slurm_runtime import images_of, runtime_of, spelt_for
from launcher.schedulers import LOG_FILE
from launcher.schedulers.interface import Handle, Submission
from launcher.schedulers.key import generates_key, kept_key
from launcher.schedulers.node import is_loopback
from launcher.schedulers.placed import (
    NODES_FILE,
    PORT_FLAGS,
    devices_per_node,
    nodes_text,
    placed_plan,
    with_flag_value,
)
from launcher.schedulers.process.grace import drain_seconds, stop_grace
from launcher.schedulers.slurm.nodes import FREE_PORT
from launcher.schedulers.slurm.options import DRAIN_SIGNAL, memory_gib, sbatch_options
from launcher.schedulers.slurm.status import STATUS_FILE, cluster_name, condition, state, url

__all__ = ["condition", "plan", "state", "stop", "submit", "url"]

SCRIPT_FILE = "job.sbatch"
OTHER_FIRST_PORT = 50000  # of no block that is planned by default
# An #SBATCH line has its own quoting and cannot hold a line end. Other values go on the command line.
PLAIN_OPTION = re.compile(r"[\w@%+=:,./&|*\[\]-]+", re.ASCII)


def plan(launch: Launch) -> Plan:
    placed = _on_the_nodes(launch)
    if images_of(launch):
        from launcher.schedulers.slurm.containers import in_containers

        placed = in_containers(launch, placed)
    *engines, front = placed.roles
    if front.server and is_loopback(launch.spec.serve.host):
        # To the launcher, this host means "wherever node 0 is".
        placed = replace(
            placed, roles=(*engines, replace(front, server=replace(front.server, host="0.0.0.0")))
        )
    options = [spelt(name, value) for name, value in sbatch_options(launch, placed).items()]
    plain = list(filter(PLAIN_OPTION.fullmatch, options))
    files = {SCRIPT_FILE: script(launch, plain), NODES_FILE: _nodes_text(launch, placed)}
    submit = (
        "sbatch",
        "--parsable",
        "--export=ALL",
        *(one for one in options if one not in plain),
        SCRIPT_FILE,
    )
    return replace(placed, files=placed.files | files, submit=submit)


def _on_the_nodes(launch: Launch) -> Plan:
    host = launch.spec.serve.host
    placed = placed_plan(launch, host=HEAD if is_loopback(host) else host)
    return placed if placed.ports else placed.with_processes(lambda one: with_free_port(one, launch))


def _nodes_text(launch: Launch, plan: Plan) -> str:
    """With the fields of `Nodes`."""
    spec = launch.spec
    return nodes_text(
        launch,
        plan.processes,
        head=spec.cluster.head,
        serves=plan.server is not None,
        grace=stop_grace(launch),
        platform=launch.platform.name,
        devices=devices_per_node(launch, plan),
        keeps_key=plan.server is not None and generates_key(launch),
        port=spec.serve.port,
        usual_port=plan.server.port if plan.server and spec.workload == "serve" else None,
        drains=drain_seconds(launch) > 0,
        detached=spec.slurm.detach,
        scheme="https" if "ssl-certfile" in spec.engine.args else "http",
        roles=to_builtins([(role.name, len(role.processes), role.server) for role in plan.roles]),
        mounted=[mount.source for mount in mounts_of(spec)],
        images=[spelt_for(runtime_of(launch), image) for image in images_of(launch).values()],
        ports=plan.ports,
        moved=to_builtins(_with_another_block(launch)) if plan.ports and not spec.router.first_port else (),
    )


def _with_another_block(launch: Launch) -> list[Process]:
    spec = replace(launch.spec, router=replace(launch.spec.router, first_port=OTHER_FIRST_PORT))
    processes = _on_the_nodes(replace_field(launch, spec=spec)).processes
    return [
        replace(one, env={k: value for k, value in one.env.items() if value != HIDDEN}) for one in processes
    ]


def submit(launch: Launch, plan: Plan, folder: Path) -> Submission:
    from launcher.schedulers.slurm.job import SlurmJob, submit_detached, within_the_nodes
    from launcher.schedulers.slurm.runtimes import require_mountable

    require_mountable(plan.processes, folder)
    if plan.server and generates_key(launch):
        kept_key(folder)
    plan = within_the_nodes(plan, memory_gib(launch, plan), sbatch_options(launch, plan).get("partition"))
    cluster = cluster_name()
    if launch.spec.slurm.detach:
        number = submit_detached(plan, launch.secrets, folder)
        notice = submitted_text(launch, plan, folder, number)
        return Submission(Handle("slurm", number, cluster), notice=notice)
    job = SlurmJob(plan, launch.secrets, folder, stop_grace(launch))
    return Submission(Handle("slurm", job.id, cluster), job)


def stop(handle: Handle, folder: Path) -> None:
    from launcher.schedulers.slurm import stopping

    stopping.stop(handle, folder)


def submitted_text(launch: Launch, plan: Plan, folder: Path, job: str) -> str:
    lines = [f"Submitted Slurm job {job}. Its log is {folder / LOG_FILE}. To stop it: scancel {job}"]
    if drain_seconds(launch):
        lines.append(f"To let the requests in flight finish first: scancel --signal={DRAIN_SIGNAL} {job}")
    if plan.server:
        lines.append(f"Once it runs, its host and port are in {folder / STATUS_FILE}.")
    if plan.server and generates_key(launch):
        lines.append(f"Its key is in {folder / KEY_FILE}, which only you can read.")
    if plan.server and KEY_VARIABLE in plan.processes[0].env:
        lines.append(launch.server.unguarded)
    return "\n".join(lines)


def with_free_port(process: Process, launch: Launch) -> Process:
    """Jobs can share a node, so the first node picks the rendezvous port, unless the user has."""
    if launch.spec.cluster.port or any(flag[2:] in launch.args for flag in PORT_FLAGS):
        return process
    return replace(process, argv=with_flag_value(process.argv, PORT_FLAGS, FREE_PORT))


def spelt(name: str, value: Any) -> str:
    return f"--{name}" if value is True else f"--{name}={value}"


def script(launch: Launch, options: list[str]) -> str:
    setup = launch.spec.slurm.setup
    lines = [
        "#!/bin/bash",
        *(f"#SBATCH {option}" for option in options),
        "set -e",
        *setup,
        *(['cd "$SLURM_SUBMIT_DIR"'] if setup else []),
        f"# Starts each node's command of {NODES_FILE} under srun. If one fails, all are stopped.",
        f"exec {shlex.quote(sys.executable)} -m launcher.schedulers.slurm.batch",
    ]
    return "\n".join(lines) + "\n"
