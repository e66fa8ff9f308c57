"""A job's share of a node that other jobs use too: its devices and its server's port."""

import os
import re
import socket
import subprocess
from itertools import chain, islice
from pathlib import Path

from launcher.core.errors import RunError
from launcher.core.platforms import PLATFORMS
from launcher.facts.ports import free_port, port_problem

DEVICE_FILES = Path("/dev")
_held: dict[str, socket.socket] = {}


def scontrol(*words: str) -> str:
    return subprocess.run(["scontrol", *words], capture_output=True, errors="replace", check=False).stdout


def claim(name: str) -> bool:
    """Take a name on this node until the process ends. An abstract socket holds across users."""
    holder = socket.socket(socket.AF_UNIX)
    try:
        holder.bind(f"\0launch-{name}")
    except OSError:
        holder.close()
        return False
    _held[name] = holder
    return True


def release(prefix: str) -> None:
    for name in [name for name in _held if name.startswith(prefix)]:
        _held.pop(name).close()


def server_port(usual: int | None) -> int:
    """vLLM binds its port only after its imports, so a port that looks free may be another job's."""
    ports = chain([usual] if usual else [], iter(free_port, None))
    return next(port for port in ports if not port_problem("0.0.0.0", port) and claim(f"slurm-port-{port}"))


def visible_devices(platform: str, needed: int, listed: str | None) -> dict[str, str]:
    """The visible-devices variable for this node. What the user listed are positions among the job's."""
    if not PLATFORMS[platform].has_devices:
        return {}
    variable, entries = (
        PLATFORMS[platform].visible_variable,
        [one.strip() for one in (listed or "").split(",")],
    )
    positions = list(map(int, entries[:needed])) if all(map(str.isdecimal, entries)) else []
    granted = os.environ[variable].split(",") if os.environ.get(variable) else []
    if not granted and platform == "npu" and not _fenced_in():
        granted = _allocated() or ([] if positions else _claimed(needed))
    if not granted:
        return {}
    if max(positions, default=needed - 1) >= len(granted):
        wanted = f"{variable}={listed}" if positions else f"{needed} devices"
        raise RunError(f"Slurm gave this node only the devices {','.join(granted)}, too few for {wanted}")
    return {variable: ",".join([granted[position] for position in positions] or granted)}


def _fenced_in() -> bool:
    """With ConstrainDevices the job can open only its own NPUs, as in a container."""
    return any(not os.access(path, os.R_OK | os.W_OK) for path in DEVICE_FILES.glob("davinci[0-9]*"))


def _allocated() -> list[str]:
    """Slurm sets no variable for NPUs, but it knows their indices where gres.conf names their files."""
    shown = scontrol("--details", "show", "job", os.environ.get("SLURM_JOB_ID", "0"))
    for nodes, gres in re.findall(r"(?m)^\s*Nodes=(\S+) .*\bGRES=(\S+)", shown):
        if os.environ.get("SLURMD_NODENAME") in scontrol("show", "hostnames", nodes).split():
            lists = re.findall(r"(?i)(?:^|,)(?:[gn]pu|ascend)[^(,]*\(IDX:([\d,-]+)\)", gres)
            spans = re.findall(r"(\d+)(?:-(\d+))?", ",".join(lists))
            indices = (range(int(first), int(last or first) + 1) for first, last in spans)
            return list(map(str, sorted(chain(*indices))))
    return []


def _claimed(needed: int) -> list[str]:
    """Where Slurm only counts the NPUs, the jobs on a node settle among themselves who has which."""
    node = os.environ.get("SLURMD_NODENAME", "")[:64]
    return list(islice((str(index) for index in range(4096) if claim(f"{node}-npu-{index}")), needed))
