"""This machine: a whole launch, or one node's share of it."""

import shlex
import socket
import sys
from pathlib import Path

from msgspec import to_builtins

from launcher.backends import backend_named
from launcher.errors import RunError
from launcher.execution.job import Job
from launcher.launch import Launch
from launcher.plan import Plan, Process
from launcher.schedulers import node
from launcher.secrets import scrub
from launcher.spec import Cluster

SOME_HEAD = "ADDRESS_OF_NODE_0"


def plan(launch: Launch) -> Plan:
    return backend_named(launch.backend).plan(launch)


def start(launch: Launch, plan: Plan, folder: Path) -> Job | str:
    from launcher.execution.local import LocalJob

    cluster, process = launch.spec.cluster, plan.processes[0]
    if len(plan.processes) > 1:
        if cluster.rank is None:
            return node_commands(cluster, len(plan.processes))
        process = plan.processes[cluster.rank]
    if launch.spec.platform.nodes > 1:
        process = on_this_node(process, cluster)
    if plan.server and cluster.head and len(plan.processes) > 1:
        from launcher.schedulers.presence import ServerNode

        return ServerNode(process, cluster.head, folder, launch.spec.timeouts.stop)
    return LocalJob(process, folder, launch.spec.timeouts.stop)


def node_commands(cluster: Cluster, nodes: int) -> str:
    typed = shlex.join(["launch", *map(scrub, sys.argv[1:])])
    head = "" if cluster.head else f" cluster.head={SOME_HEAD}"
    commands = [f"  # node {rank}\n  {typed}{head} cluster.rank={rank}" for rank in range(nodes)]
    return "\n".join(["Nothing was started. Run one of these on each node:", *commands])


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
