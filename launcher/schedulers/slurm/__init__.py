"""Slurm: a batch script in the run folder, which every node must share."""

import re
import shlex
import sys
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from launcher.backends.placement import ranks_per_node
from launcher.execution.job import LOG_FILE, Job
from launcher.launch import Launch
from launcher.plan import HEAD, Plan, Process
from launcher.schedulers.node import is_loopback
from launcher.schedulers.placed import NODES_FILE, PORT_FLAGS, nodes_text, placed_plan

SCRIPT_FILE = "job.sbatch"
FREE_PORT = "@PORT@"
GRES = {"cuda": "gpu", "npu": "npu"}
CPUS_PER_DEVICE = 4  # Slurm's default is one for the whole node, which starves the ranks
# An #SBATCH line has its own quoting and cannot hold a line end. Other values go on the command line.
PLAIN_OPTION = re.compile(r"[\w@%+=:,./&|*\[\]-]+", re.ASCII)


def plan(launch: Launch) -> Plan:
    host = launch.spec.serve.host
    placed = placed_plan(launch, host=HEAD if is_loopback(host) else host)
    processes = tuple(with_free_port(process, launch) for process in placed.processes)
    options = [spelt(name, value) for name, value in sbatch_options(launch).items()]
    nodes = nodes_text(
        launch,
        processes,
        head=launch.spec.cluster.head,
        serves=placed.server is not None,
        grace=launch.spec.timeouts.stop,
    )
    files = {SCRIPT_FILE: script(launch, list(filter(PLAIN_OPTION.fullmatch, options))), NODES_FILE: nodes}
    awkward = [option for option in options if not PLAIN_OPTION.fullmatch(option)]
    submit = ("sbatch", "--parsable", "--export=ALL", *awkward, SCRIPT_FILE)
    # To the launcher, this host means "wherever node 0 is".
    server = replace(placed.server, host="0.0.0.0") if placed.server and is_loopback(host) else placed.server
    return replace(placed, processes=processes, files=placed.files | files, server=server, submit=submit)


def start(launch: Launch, plan: Plan, folder: Path) -> Job | str:
    from launcher.schedulers.slurm.job import SlurmJob, submit_detached

    if launch.spec.slurm.detach:
        job = submit_detached(plan, folder)
        return f"Submitted Slurm job {job}. Its log is {folder / LOG_FILE}. To stop it: scancel {job}"
    return SlurmJob(plan, folder, launch.spec.timeouts.stop)


def with_free_port(process: Process, launch: Launch) -> Process:
    """Jobs can share a node, so the first node picks the rendezvous port, unless the user has."""
    if launch.spec.cluster.port or any(flag[2:] in launch.args for flag in PORT_FLAGS):
        return process
    argv = list(process.argv)
    for index, word in enumerate(argv):
        flag, equals, _ = word.partition("=")
        if flag in PORT_FLAGS:
            argv[index if equals else index + 1] = f"{flag}={FREE_PORT}" if equals else FREE_PORT
    return replace(process, argv=tuple(argv))


def sbatch_options(launch: Launch) -> dict[str, Any]:
    slurm, ranks, kind = launch.spec.slurm, ranks_per_node(launch), GRES.get(launch.platform)
    given = {name.lstrip("-").replace("_", "-"): value for name, value in slurm.options.items()}
    asks_for_devices = any(name.startswith("gpus") for name in given)
    defaults = {
        "job-name": re.sub(r"[^\w.]+", "-", f"launch-{launch.spec.model.name}", flags=re.ASCII),
        "partition": slurm.partition,
        "account": slurm.account,
        "time": slurm.time,
        "gres": slurm.gres or (f"{kind}:{ranks}" if kind and not asks_for_devices else None),
        "cpus-per-task": None if "cpus-per-gpu" in given else ranks * (CPUS_PER_DEVICE if kind else 1),
        "no-requeue": "requeue" not in given,
    }
    fixed = {"nodes": launch.spec.platform.nodes, "ntasks-per-node": 1, "output": LOG_FILE}
    options = defaults | given | fixed | {"open-mode": "append"}
    return {name: value for name, value in options.items() if value is not None and value is not False}


def spelt(name: str, value: Any) -> str:
    if value is True:
        return f"--{name}"
    return f"--{name}={','.join(map(str, value)) if isinstance(value, list | tuple) else value}"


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
