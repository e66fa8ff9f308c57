"""The batch script's process, on the first node: choose the rendezvous, run srun, record the end."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

from launcher.core.secrets import KEY_VARIABLE
from launcher.schedulers.key import keep_key, kept_key
from launcher.schedulers.node import address_toward, is_loopback
from launcher.schedulers.placed import NODES_FILE
from launcher.schedulers.slurm.share import scontrol, server_port
from launcher.schedulers.slurm.status import Status, write_status


def node_addresses() -> list[str]:
    """Slurm's names for its nodes need not resolve, but their NodeAddr does."""
    shown = scontrol("--oneliner", "show", "node", os.environ["SLURM_JOB_NODELIST"])
    return re.findall(r"\bNodeAddr=(\S+)", shown) or [socket.gethostname()]


def head_address() -> str:
    own, *others = node_addresses()
    address = socket.gethostbyname(own)
    if is_loopback(address) and not is_loopback(own):  # as Debian resolves a machine's own name
        return address_toward(others[0] if others else os.environ.get("SLURM_SUBMIT_HOST", own))
    return address


def free_port(address: str) -> int:
    with socket.socket() as probe:
        probe.bind((address, 0))
        return probe.getsockname()[1]


def require_key(folder: Path, generated: bool) -> None:
    """The key goes into the tasks' environment. One that slurm.setup exported is kept for the launcher."""
    if generated and (key := os.environ.get(KEY_VARIABLE)):
        keep_key(folder, key)
    elif not os.environ.get(KEY_VARIABLE):
        os.environ[KEY_VARIABLE] = kept_key(folder)


def main(folder: Path) -> int:
    nodes = json.loads((folder / NODES_FILE).read_bytes())
    head, count = nodes["head"] or head_address(), len(nodes["processes"])
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))  # Slurm signals the nodes itself
    if KEY_VARIABLE in nodes["keys"]:
        require_key(folder, nodes["keeps_key"])
    port = (nodes["port"] or server_port(nodes["usual_port"])) if nodes["serves"] else None
    write_status(folder, Status(head, port=port))
    # From 22.05, srun does not inherit this from sbatch.
    cpus = [f"--cpus-per-task={number}"] if (number := os.environ.get("SLURM_CPUS_PER_TASK")) else []
    srun = ["srun", f"--nodes={count}", f"--ntasks={count}", *cpus, "--kill-on-bad-exit=1", "--export=ALL"]
    task = [sys.executable, "-m", "launcher.schedulers.slurm.task", head, str(free_port(head)), str(port)]
    code = subprocess.call([*srun, *task], stdin=subprocess.DEVNULL)
    code = code if code >= 0 else 128 - code
    if nodes["serves"] and not code:  # its tasks end with 0 only when they were asked to drain
        signals.append(signal.SIGTERM)
    code = code or (128 + signals[0] if signals else 0)
    write_status(folder, Status(head, code, bool(signals), port))
    return code


if __name__ == "__main__":
    sys.exit(main(Path.cwd()))
