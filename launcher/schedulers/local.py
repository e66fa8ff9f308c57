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
    from launcher.schedulers.process.group import Group
    from launcher.schedulers.process.handles import handle_of
    from launcher.schedulers.process.job import LocalJob
    from launcher.schedulers.process.presence import ServerNode

    cluster, grace = launch.spec.cluster, stop_grace(launch)
    if launch.spec.platform.nodes == 1:
        group = Group(plan, folder, grace, launch.secrets)
        return Submission(group.handle("local"), group)
    processes = plan.role.processes
    several = len(processes) > 1
    process = processes[(cluster.rank or 0) if several else 0]
    process = on_this_node(replace(process, env=revealed(process.env, launch.secrets)), cluster)
    head = cluster.head if plan.server and several else None
    job = ServerNode(process, head, folder, grace) if head else LocalJob(process, folder, grace)
    return Submission(handle_of("local", [job]), job)


def state(handle: Handle, folder: Path) -> State:
    from launcher.schedulers.process import handles

    return handles.state(handle, folder)


def stop(handle: Handle, folder: Path) -> None:
    from launcher.schedulers.process import handles

    handles.stop(handle, folder)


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
    return replace(process, argv=tuple(argv), env=env)
