"""Slurm: a batch script in the run folder, which every node must share."""

import re
import shlex
import sys
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from launcher.core.launch import Launch
from launcher.core.plan import HEAD, Plan, Process
from launcher.core.secrets import KEY_FILE, KEY_VARIABLE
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
from launcher.schedulers.slurm.options import DRAIN_SIGNAL, memory_gib, sbatch_options
from launcher.schedulers.slurm.status import STATUS_FILE, state, stop

__all__ = ["plan", "state", "stop", "submit"]

SCRIPT_FILE = "job.sbatch"
FREE_PORT = "@PORT@"
# An #SBATCH line has its own quoting and cannot hold a line end. Other values go on the command line.
PLAIN_OPTION = re.compile(r"[\w@%+=:,./&|*\[\]-]+", re.ASCII)


def plan(launch: Launch) -> Plan:
    host = launch.spec.serve.host
    placed = placed_plan(launch, host=HEAD if is_loopback(host) else host)
    placed = placed.with_processes(lambda process: with_free_port(process, launch))
    options = [spelt(name, value) for name, value in sbatch_options(launch, placed).items()]
    nodes = nodes_text(
        launch,
        placed.role.processes,
        head=launch.spec.cluster.head,
        serves=placed.server is not None,
        grace=stop_grace(launch),
        platform=launch.platform.name,
        devices=devices_per_node(launch, placed),
        keeps_key=placed.server is not None and generates_key(launch),
        port=launch.spec.serve.port,
        usual_port=placed.server.port if placed.server and launch.spec.workload == "serve" else None,
    )
    files = {SCRIPT_FILE: script(launch, list(filter(PLAIN_OPTION.fullmatch, options))), NODES_FILE: nodes}
    awkward = [option for option in options if not PLAIN_OPTION.fullmatch(option)]
    submit = ("sbatch", "--parsable", "--export=ALL", *awkward, SCRIPT_FILE)
    # To the launcher, this host means "wherever node 0 is".
    server = replace(placed.server, host="0.0.0.0") if placed.server and is_loopback(host) else placed.server
    return Plan((replace(placed.role, server=server),), placed.files | files, submit)


def submit(launch: Launch, plan: Plan, folder: Path) -> Submission:
    from launcher.schedulers.slurm.job import SlurmJob, submit_detached, within_the_nodes

    if plan.server and generates_key(launch):
        kept_key(folder)
    plan = within_the_nodes(plan, memory_gib(launch, plan), sbatch_options(launch, plan).get("partition"))
    if launch.spec.slurm.detach:
        number = submit_detached(plan, launch.secrets, folder)
        return Submission(Handle("slurm", number), notice=submitted_text(launch, plan, folder, number))
    job = SlurmJob(plan, launch.secrets, folder, stop_grace(launch), drains=drain_seconds(launch) > 0)
    return Submission(Handle("slurm", job.id), job)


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
