"""What plans have in common when a scheduler chooses their machines and devices."""

import json
from collections.abc import Sequence
from dataclasses import replace as replace_launch
from itertools import pairwise
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from launcher.core.launch import Launch
from launcher.core.plan import Plan, Process
from launcher.core.platforms import ACCELERATORS
from launcher.core.secrets import HIDDEN, KEY_VARIABLE

NODES_FILE = "nodes.json"
PORT_FLAGS = ("--master-port", "--data-parallel-rpc-port")


def rendezvous_port(argv: Sequence[str]) -> str | None:
    words = [part for word in argv for part in word.split("=", 1)]
    return next((value for flag, value in pairwise(words) if flag in PORT_FLAGS), None)


def with_flag_value(argv: Sequence[str], flags: Sequence[str], value: str) -> tuple[str, ...]:
    words = list(argv)
    for index, word in enumerate(argv):
        flag, equals, _ = word.partition("=")
        if flag in flags:
            words[index if equals else index + 1] = f"{flag}={value}" if equals else value
    return tuple(words)


def placed_plan(launch: Launch, **serve: Any) -> Plan:
    """The backend's plan with these `serve` keys, leaving the choice of devices to the scheduler.

    A server there is open to the network, so it has a key. Engines that may share a node keep their
    visible-devices variable, which holds positions among the node's devices.
    """
    spec = replace(launch.spec, serve=replace(launch.spec.serve, **serve))
    plan = launch.backend.plan(replace_launch(launch, spec=spec))
    ours = {platform.visible_variable for platform in ACCELERATORS} - set(spec.env)
    if launch.roles and not spec.in_pod:
        ours = set()
    key = {KEY_VARIABLE: HIDDEN} if plan.server and spec.serve.key == "auto" else {}
    return plan.with_processes(
        lambda one: replace(
            one, env={name: value for name, value in one.env.items() if name not in ours} | key
        )
    )


def devices_per_node(launch: Launch, plan: Plan) -> int:
    """A backend may start more ranks than the degrees say."""
    return max(launch.ranks_per_node, len({rank.device for rank in plan.ranks if rank.node == 0}))


def secret_variables(process: Process) -> list[str]:
    return [name for name, value in process.env.items() if value == HIDDEN]


def nodes_text(launch: Launch, processes: tuple[Process, ...], **more: Any) -> str:
    """Commands travel as data, so that no shell ever reads the user's text. Nodes inherit the keys."""
    public = [
        replace(process, env={name: value for name, value in process.env.items() if value != HIDDEN})
        for process in processes
    ]
    keys = list(dict.fromkeys(name for process in processes for name in secret_variables(process)))
    nodes = {
        "processes": to_builtins(public),
        "keys": keys,
        "interface": launch.spec.cluster.interface,
    } | more
    return json.dumps(nodes, indent=1, ensure_ascii=False) + "\n"
