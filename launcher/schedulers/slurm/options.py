"""What the job asks sbatch for."""

import os
import re
from math import ceil
from typing import Any

from launcher.core.launch import Launch
from launcher.core.plan import Plan
from launcher.facts.gres import slurm_options
from launcher.memory.host import host_gib
from launcher.schedulers import LOG_FILE
from launcher.schedulers.placed import devices_per_node
from launcher.schedulers.process.grace import drain_seconds, stop_grace

CPUS_PER_DEVICE = 4  # Slurm's default is one for the whole node, which starves the ranks
SERVER_GIB_PER_DEVICE = 32  # the request is a hard limit, and a first start compiles kernels
MEMORY_OPTIONS = {"mem", "mem-per-cpu", "mem-per-gpu"}
MEMORY_VARIABLES = {"SBATCH_MEM_PER_NODE", "SBATCH_MEM_PER_CPU", "SBATCH_MEM_PER_GPU"}
# Slurm signals every process of a job at once. All but our tasks ignore this one, so they can stop in order.
DRAIN_SIGNAL = "URG"
LONGEST_NOTICE, SIGNAL_EARLY_SECONDS = 65535, 60  # sbatch's --signal
USUAL_LIMIT_SECONDS = 3600


def sbatch_options(launch: Launch, plan: Plan) -> dict[str, Any]:
    slurm, kind, count = launch.spec.slurm, launch.platform.gres, devices_per_node(launch, plan)
    given = slurm_options(launch.spec)
    asks_for_devices = any(name.startswith("gpus") for name in given)
    defaults = {
        "job-name": re.sub(r"[^\w.]+", "-", f"launch-{launch.spec.model.name}", flags=re.ASCII),
        "partition": slurm.partition,
        "account": slurm.account,
        "time": slurm.time,
        "gres": f"{kind}:{count}" if kind and not asks_for_devices else None,
        "gpus-per-node": _even_share(given, launch.spec.platform.nodes),
        "cpus-per-task": None if "cpus-per-gpu" in given else count * (CPUS_PER_DEVICE if kind else 1),
        "mem": f"{gib}G" if (gib := memory_gib(launch, plan)) else gib,
        "signal": _drain_notice(launch, given.get("time", slurm.time)),
        "no-requeue": "requeue" not in given,
    }
    fixed = {"nodes": launch.spec.platform.nodes, "ntasks-per-node": 1, "output": LOG_FILE}
    options = defaults | given | fixed | {"open-mode": "append"}
    return {name: value for name, value in options.items() if value is not None and value is not False}


def memory_gib(launch: Launch, plan: Plan) -> int | None:
    """What we ask for on each node, where the user has not. 0 is all that the node has."""
    given = slurm_options(launch.spec)
    if MEMORY_OPTIONS & given.keys() or MEMORY_VARIABLES & os.environ.keys():
        return None
    if given.get("exclusive") is True:
        return 0
    least = SERVER_GIB_PER_DEVICE * devices_per_node(launch, plan)
    needed = host_gib(launch)
    return ceil(max(needed, least if plan.server and launch.platform.has_devices else 0)) if needed else None


def _even_share(given: dict[str, Any], nodes: int) -> str | None:
    """--gpus alone may give one node 7 and the other 1."""
    total = re.fullmatch(r"([\w.-]+:)?(\d{1,4})", str(given.get("gpus")), re.ASCII)
    shaped = given.keys() & {"gres", "gpus-per-task", "gpus-per-socket"}
    if not total or nodes == 1 or int(total[2]) % nodes or shaped:
        return None
    return f"{total[1] or ''}{int(total[2]) // nodes}"


def _drain_notice(launch: Launch, limit: object) -> str | None:
    """A server drains before the time limit, unless that would take much of the job's time."""
    notice = min(ceil(stop_grace(launch)), LONGEST_NOTICE)
    fits = 2 * (notice + SIGNAL_EARLY_SECONDS) <= (_seconds(str(limit)) or USUAL_LIMIT_SECONDS)
    return f"{DRAIN_SIGNAL}@{notice}" if drain_seconds(launch) and fits else None


def _seconds(limit: str) -> int | None:
    """Slurm's forms are M, M:S and H:M:S, and D-H, D-H:M and D-H:M:S."""
    if not (found := re.fullmatch(r"(?:(\d{1,9})-)?(\d{1,9}(?::\d{1,9}){0,2})", limit, re.ASCII)):
        return None
    parts = list(map(int, found[2].split(":")))
    units = (3600, 60, 1) if found[1] or len(parts) == 3 else (60, 1)
    return int(found[1] or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))
