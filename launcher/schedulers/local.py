"""This machine: a whole launch, or one node's share of it."""

import socket
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from launcher.core.errors import RunError
from launcher.core.launch import Launch
from launcher.core.plan import Plan, Process
from launcher.core.secrets import revealed
from launcher.core.spec import Cluster
from launcher.schedulers import node
from launcher.schedulers.containers import in_containers
from launcher.schedulers.interface import Handle, State, Submission
from launcher.schedulers.process.grace import stop_grace


def plan(launch: Launch) -> Plan:
    return in_containers(launch, launch.backend.plan(launch))


def submit(launch: Launch, plan: Plan, folder: Path) -> Submission:
    from launcher.schedulers.process.job import LocalJob
    from launcher.schedulers.process.presence import ServerNode

    cluster, processes = launch.spec.cluster, plan.role.processes
    several, grace = len(processes) > 1, stop_grace(launch)
    process = processes[(cluster.rank or 0) if several else 0]
    process = replace(process, env=revealed(process.env, launch.secrets))
    if launch.spec.platform.nodes > 1:
        process = on_this_node(process, cluster)
    head = cluster.head if plan.server and several else None
    job = ServerNode(process, head, folder, grace) if head else LocalJob(process, folder, grace)
    return Submission(Handle("local", str(job.guardian.pid), socket.gethostname(), job.started), job)


def state(handle: Handle, folder: Path) -> State:
    from launcher.schedulers.process.job import guardian_of

    return "running" if guardian_of(handle) else "unknown"


def stop(handle: Handle, folder: Path) -> None:
    from launcher.schedulers.process.job import stop_guardian

    if handle.host != socket.gethostname():
        raise RunError(f"it was started on {handle.host}, so stop it there")
    stop_guardian(handle)


def on_this_node(process: Process, cluster: Cluster) -> Process:
    head = cluster.head or socket.gethostname()  # one command for a whole Ray cluster needs no head
    try:
        values = node.markers(head, cluster.address, cluster.interface)
    except OSError as problem:
        raise RunError(str(problem)) from None
    if node.is_loopback(values["@ADDRESS@"]) and not (node.is_loopback(head) or cluster.address):
        raise RunError(
            f"{head} is a loopback address on this machine, which no other node can reach. "
            "Give cluster.head as the IP address of node 0."
        )
    argv, env = node.filled(to_builtins(process), values)
    return Process(process.node, tuple(argv), env)
