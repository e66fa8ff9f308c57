"""What srun starts on each node: python -m launcher.schedulers.slurm.task HEAD PORT SERVER_PORT"""

import os
import signal
import sys
import threading
import time
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from launcher.core.errors import RunError
from launcher.core.plan import ADDRESS, Process
from launcher.core.platforms import PLATFORMS
from launcher.core.secrets import HIDDEN
from launcher.schedulers.interface import Job
from launcher.schedulers.node import address_toward, filled, markers, node_markers
from launcher.schedulers.placed import rendezvous_port, with_flag_value
from launcher.schedulers.process.grace import head_start
from launcher.schedulers.process.group import Group
from launcher.schedulers.process.job import LocalJob
from launcher.schedulers.process.presence import WHILE_STARTING, Presence
from launcher.schedulers.process.relay import announce, write
from launcher.schedulers.slurm.block import shifted, take_part
from launcher.schedulers.slurm.nodes import FREE_PORT, Nodes, read_nodes
from launcher.schedulers.slurm.runtimes import on_this_node
from launcher.schedulers.slurm.share import visible_devices

TICK_SECONDS = 0.2


def completed(process: Process, nodes: Nodes, folder: Path, values: dict[str, str]) -> Process:
    """With this node's addresses, devices and container runtime."""
    argv, env = filled(to_builtins(process), values)
    listed = env.get(PLATFORMS[nodes.platform].visible_variable)
    if not nodes.ports:
        env |= visible_devices(nodes.platform, nodes.devices, listed)
    elif listed:
        env |= visible_devices(nodes.platform, len(listed.split(",")), listed)
    if process.site.container:  # it inherits nothing, and gets a hidden variable from ours
        from launcher.facts.containers.files import PASSED

        env = dict.fromkeys((*nodes.keys, *filter(PASSED.fullmatch, os.environ)), HIDDEN) | env
    return Process(process.node, tuple(argv), env, on_this_node(process.site, nodes, folder))


def start(folder: Path, nodes: Nodes, rank: int, head: str, port: str, server_port: str) -> tuple[Job, int]:
    """With the port on which the nodes hear each other."""
    values, processes = markers(head, None, nodes.interface) | {FREE_PORT: port}, list(nodes.processes)
    if nodes.ports:
        os.environ |= visible_devices(nodes.platform, nodes.positions, None)  # the engines pick among these
        agreed = take_part(nodes, rank, address_toward(head) if rank else head, values[ADDRESS])
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        values, processes = values | node_markers(agreed.addresses), shifted(nodes, agreed.shift)
    processes = [completed(one, nodes, folder, values) if one.node == rank else one for one in processes]
    front = -1 if nodes.ports else rank
    if nodes.serves:
        argv = with_flag_value(processes[front].argv, ["--port"], server_port)
        processes[front] = replace(processes[front], argv=argv)
    # Output goes through srun, because appends from several machines to one file can overwrite each other.
    output = sys.stdout.fileno()
    if nodes.ports:
        return Group(nodes.plan_of(processes), folder, nodes.grace, {}, node=rank, output=output), int(port)
    own = processes[rank]
    return LocalJob(own, folder, nodes.grace, output), int(rendezvous_port(own.argv) or port)


def follow(job: Job, presence: Presence | None) -> int:
    while (code := job.poll()) is None:
        if absent := presence and presence.absent(WHILE_STARTING):
            write(f"launch: error: {absent}\n")
            return 1
        time.sleep(TICK_SECONDS)
    if lost := job.lost(ready=False):
        write(f"launch: error: {lost} died\n")
        announce("lost", name=lost)
    return code if code >= 0 else 128 - code


def main(folder: Path, rank: int, head: str, port: str, server_port: str) -> int:
    nodes = read_nodes(folder)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if nodes.serves:
        signal.signal(signal.SIGURG, lambda *_: sys.exit(0))  # options.DRAIN_SIGNAL
    job, beats_on = start(folder, nodes, rank, head, port, server_port)
    presence = Presence(rank, (head, beats_on)) if nodes.serves and nodes.count > 1 else None
    try:
        # A headless vLLM node exits with 0 when its workers die, and srun would let the rest run on.
        return follow(job, presence) or int(nodes.serves)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.signal(signal.SIGURG, signal.SIG_IGN)
        if presence and rank and job.poll() is None:  # requests come through node 0, so it drains first
            presence.outlast_the_head(head_start(nodes.grace), threading.Event())
            job.hurry()
        job.stop()
        if presence:
            presence.close()


if __name__ == "__main__":
    try:
        sys.exit(main(Path.cwd(), int(os.environ["SLURM_PROCID"]), *sys.argv[1:4]))
    except (RunError, OSError) as problem:
        sys.exit(f"launch: error: {problem}")
