"""The batch script's process, on the first node: choose the rendezvous, run srun, record the end."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from launcher.core.errors import RunError
from launcher.core.log_file import MOST_BYTES, TAIL_BYTES, cut_middle
from launcher.core.secrets import KEY_VARIABLE
from launcher.schedulers import LOG_FILE
from launcher.schedulers.key import keep_key, kept_key
from launcher.schedulers.node import address_toward, is_loopback
from launcher.schedulers.process.relay import announce
from launcher.schedulers.slurm.block import agree
from launcher.schedulers.slurm.nodes import Nodes, read_nodes
from launcher.schedulers.slurm.runtimes import fetch, on_this_node, to_fetch
from launcher.schedulers.slurm.share import scontrol, server_port
from launcher.schedulers.slurm.status import Status, place_in, read_status, write_status

LOOK_SECONDS = 1.0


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


def srun_argv(nodes: Nodes, head: str, port: int | None) -> list[str]:
    # From 22.05, srun does not inherit this from sbatch.
    cpus = [f"--cpus-per-task={number}"] if (number := os.environ.get("SLURM_CPUS_PER_TASK")) else []
    shape = [f"--nodes={nodes.count}", f"--ntasks={nodes.count}", *cpus]
    task = [sys.executable, "-m", "launcher.schedulers.slurm.task", head, str(free_port(head)), str(port)]
    return ["srun", *shape, "--kill-on-bad-exit=1", "--export=ALL", *task]


def accepts(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=LOOK_SECONDS):
        return True
    return False


def report(folder: Path, nodes: Nodes, status: Status, srun: "subprocess.Popen[str]") -> None:
    """Say where the servers are, and then when all of them listen."""
    places = [place for server in nodes.servers if (place := place_in(status, server, nodes.servers[-1]))]
    if places:
        host = f"[{places[-1].host}]" if ":" in places[-1].host else places[-1].host
        status = replace(status, url=f"{nodes.scheme}://{host}:{status.port}")
    write_status(folder, status)
    while places and srun.poll() is None:
        if not (places := [place for place in places if not accepts(place.host, place.port)]):
            write_status(folder, replace(status, listening=True))
        pause(srun)


def bound_log(log: Path, srun: "subprocess.Popen[str]") -> None:
    """A launcher that follows the job does this itself."""
    while srun.poll() is None:
        with suppress(OSError):
            if (size := log.stat().st_size) > MOST_BYTES:
                cut_middle(log, size - TAIL_BYTES)
        pause(srun)


def pause(srun: "subprocess.Popen[str]") -> None:
    with suppress(subprocess.TimeoutExpired):
        srun.wait(LOOK_SECONDS)


def run(folder: Path, nodes: Nodes) -> int:
    status = Status(
        folder=str(folder), container=on_this_node(nodes.processes[0].site, nodes, folder).container
    )
    for image, process in to_fetch(nodes).items():
        write_status(folder, replace(status, fetching=image))
        fetch(image, process, nodes, folder)
    head = nodes.head or head_address()
    if KEY_VARIABLE in nodes.keys:
        require_key(folder, nodes.keeps_key)
    port = (nodes.port or server_port(nodes.usual_port)) if nodes.serves else None
    status, pipe = replace(status, host=head, port=port), subprocess.PIPE if nodes.ports else None
    argv = srun_argv(nodes, head, port)
    with subprocess.Popen(argv, stdin=pipe or subprocess.DEVNULL, stdout=pipe, errors="replace") as srun:
        if not (srun.stdin and srun.stdout and port):
            report(folder, nodes, status, srun)
        elif agreed := agree(nodes, port, srun.stdin, srun.stdout):
            report(folder, nodes, replace(status, shift=agreed.shift, addresses=agreed.addresses), srun)
        if nodes.detached and nodes.serves:
            bound_log(folder / LOG_FILE, srun)
        print(srun.communicate()[0] or "", end="")
    return srun.returncode if srun.returncode >= 0 else 128 - srun.returncode


def main(folder: Path) -> int:
    nodes, signals = read_nodes(folder), list[int]()
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))  # Slurm signals the nodes itself
    try:
        code = run(folder, nodes)
    except (RunError, OSError) as problem:
        announce("failed", reason=str(problem))
        code = 1
    if nodes.serves and not code:  # its tasks end with 0 only when they were asked to drain
        signals.append(signal.SIGTERM)
    code = code or (128 + signals[0] if signals else 0)
    write_status(folder, replace(read_status(folder), exit=code, signalled=bool(signals)))
    return code


if __name__ == "__main__":
    sys.exit(main(Path.cwd()))
