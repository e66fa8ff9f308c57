"""The nodes of a routed job agree on a block of ports that is free on all of them.

srun copies its input to every task. The batch process offers a shift of the plan's block there, and each
task answers on its output, with its addresses. Once all can have it, the last line holds every address.
"""

import json
import os
import random
import re
import sys
from collections.abc import Iterator
from typing import IO, NamedTuple

from msgspec.structs import replace

from launcher.core.errors import RunError
from launcher.core.plan import Process
from launcher.facts.ports import port_problem
from launcher.schedulers.slurm.nodes import Nodes
from launcher.schedulers.slurm.share import claim, release

SPARE_PORTS = range(10000, 20000)  # below those that Ascend's transport and the kernel hand out
OFFERS = 50
PORTS_IN_CLAIM = 32  # one socket for each port could pass the limit of open files
ANSWER = "@ports "


class Answer(NamedTuple):
    node: int
    for_launcher: str
    for_engines: str  # on cluster.interface
    taken: int | None  # a port


class Agreed(NamedTuple):
    shift: int
    addresses: tuple[str, ...]


def agree(nodes: Nodes, router_port: int, offers: IO[str], output: IO[str]) -> Agreed | None:
    """In the batch process. The addresses are for the launcher. None if srun has ended."""
    for shift in _shifts(nodes, router_port):
        print(json.dumps(shift), file=offers, flush=True)
        answers = _answers(output, nodes.count)
        if len(answers) < nodes.count:
            return None
        if not (busy := [one for one in answers if one.taken]):
            print(json.dumps([one.for_engines for one in answers]), file=offers, flush=True)
            return Agreed(shift, tuple(one.for_launcher for one in answers))
    raise RunError(f"port {busy[0].taken} is taken on node {busy[0].node}. Choose another router.first_port.")


def _shifts(nodes: Nodes, router_port: int) -> Iterator[int]:
    first, last = nodes.ports[0], nodes.ports[-1]
    if not nodes.moved or router_port not in nodes.ports:
        yield 0
    for _ in range(OFFERS if nodes.moved else 0):
        shift = random.choice(SPARE_PORTS[: first - last - 1] or SPARE_PORTS[:1]) - first
        if router_port - shift not in nodes.ports:
            yield shift


def _answers(output: IO[str], count: int) -> list[Answer]:
    answers: list[Answer] = []
    while len(answers) < count and (line := output.readline()):
        if ANSWER in line:
            answers.append(Answer(*json.loads(line.partition(ANSWER)[2])))
        else:  # from a site's prolog
            print(line, end="", flush=True)
    return sorted(answers)


def take_part(nodes: Nodes, node: int, for_launcher: str, for_engines: str) -> Agreed:
    """In a task, which holds the block until it ends. The addresses are for the engines."""
    shift = 0
    for said in map(json.loads, sys.stdin):
        if isinstance(said, list):
            return Agreed(shift, tuple(said))
        shift = said
        answer = Answer(node, for_launcher, for_engines, _taken(nodes, shift))
        print(ANSWER + json.dumps(answer), flush=True)
    sys.exit(1)


def _taken(nodes: Nodes, shift: int) -> int | None:
    """Engines bind their ports late, so jobs also claim them. A block that the user chose is only checked."""
    ports = [port + shift for port in nodes.ports]
    release("slurm-block-")
    if not claim(f"slurm-job-{os.environ.get('SLURM_JOB_ID')}-{shift}"):
        return None  # another of this job's nodes is the same machine, and answers for it
    parts = {port // PORTS_IN_CLAIM: port for port in ports} if nodes.moved else {}
    claimed = (port for part, port in parts.items() if not claim(f"slurm-block-{part}"))
    return next(claimed, None) or next((port for port in ports if port_problem("0.0.0.0", port)), None)


def shifted(nodes: Nodes, shift: int) -> list[Process]:
    """A port may stand inside JSON, beside the user's numbers. It is a number that differs in `moved`."""

    def text(planned: str, moved: str) -> str:
        pairs = zip(re.split(r"(\d+)", planned), re.split(r"(\d+)", moved), strict=True)
        return "".join(one if one == other else str(int(one) + shift) for one, other in pairs)

    return [
        replace(
            one,
            argv=tuple(map(text, one.argv, other.argv)),
            env={name: text(value, other.env.get(name, value)) for name, value in one.env.items()},
        )
        for one, other in zip(nodes.processes, nodes.moved or nodes.processes, strict=True)
    ]
