"""What plans have in common when a scheduler chooses their machines and devices."""

import json
from collections.abc import Sequence
from dataclasses import replace as replace_launch
from itertools import pairwise
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from launcher.backends import backend_named
from launcher.facts.hardware import VISIBLE_VARIABLE
from launcher.launch import Launch
from launcher.plan import Plan, Process
from launcher.secrets import HIDDEN

NODES_FILE = "nodes.json"
PORT_FLAGS = ("--master-port", "--data-parallel-rpc-port")


def rendezvous_port(argv: Sequence[str]) -> str | None:
    words = [part for word in argv for part in word.split("=", 1)]
    return next((value for flag, value in pairwise(words) if flag in PORT_FLAGS), None)


def placed_plan(launch: Launch, **serve: Any) -> Plan:
    """The backend's plan with these `serve` keys, leaving the choice of devices to the scheduler."""
    spec = replace(launch.spec, serve=replace(launch.spec.serve, **serve))
    plan = backend_named(launch.backend).plan(replace_launch(launch, spec=spec))
    ours = set(VISIBLE_VARIABLE.values()) - set(spec.env)
    processes = tuple(
        replace(process, env={name: value for name, value in process.env.items() if name not in ours})
        for process in plan.processes
    )
    return replace(plan, processes=processes)


def secret_variables(process: Process) -> list[str]:
    return [name for name, value in process.env.items() if value == HIDDEN]


def nodes_text(launch: Launch, processes: tuple[Process, ...], **more: Any) -> str:
    """Commands travel as data, so that no shell ever reads the user's text. Nodes inherit the keys."""
    public = [
        replace(process, env={name: value for name, value in process.env.items() if value != HIDDEN})
        for process in processes
    ]
    nodes = {"processes": to_builtins(public), "interface": launch.spec.cluster.interface} | more
    return json.dumps(nodes, indent=1, ensure_ascii=False) + "\n"
