"""Which of a script's launches are still running when the next one starts."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from launcher.core.command import Command, Earlier
from launcher.pasted.shell.state import Call, Place
from launcher.pasted.shell.wrappers import program

LAUNCH_WORD = re.compile(r"\b(vllm|vllm_omni|xdit|torchrun)\b")
MAX_JOBS = 64
ENDS_A_JOB = re.compile(
    r"kill|stop|clean|shutdown|teardown|terminate|scancel|fuser|\b(wait|fg|rm|down|restart)\b"
)
# Any other command may end a server in a way that cannot be seen from here.
HARMLESS = re.compile(
    r"echo|printf|sleep|date|curl|wget|nc|mkdir|touch|cat|tee|grep|head|tail|ls|ps|pgrep|seq|jq|trap|disown"
    r"|ulimit|hostname|pwd|dirname|basename|nvidia-smi|npu-smi|vllm|vllm-omni"
)
# Pages show the commands of several machines, or several ways to do one thing, one below the other.
ELSEWHERE = re.compile(
    r"^\s*```|#.*(\b(node|host|machine)[ _-]?(\d|[ab]\b)|节点|机器|\b(option|alternative(ly)?|instead)\b"
    r"|\b(head|worker|master|follower|(an)?other|second|next|remote|prefill\w*|decode\w*)"
    r" (node|host|machine))"
    r"|#\W*or\b",
    re.I | re.M,
)


@dataclass(frozen=True)
class Running:
    """Jobs by number. Each set holds only what is certain, whichever branches were taken."""

    started: frozenset[int] = frozenset()
    alive: frozenset[int] = frozenset()  # those of them that the script did not wait for
    doubted: frozenset[int] = frozenset()  # those that may have ended since


class Jobs:
    def __init__(self) -> None:
        self.all: list[tuple[Command, Place]] = []
        self.now = Running()
        self.lines: list[str] = []  # of the script as pasted

    def beside(self, command: Command, call: Call) -> tuple[Earlier, ...]:
        """The launches that run on its machine when this command starts, which may in turn end them."""
        name, words = program(call.argv), " ".join(call.argv)
        if not (LAUNCH_WORD.search(words) and re.search(r"\bserve\b|api_server", words)) or name in (
            "pkill",
            "echo",
        ):
            if (name == "kill" and "-0" in call.argv) or HARMLESS.fullmatch(name):
                return ()
            self.now = Running() if ENDS_A_JOB.search(words) else replace(self.now, doubted=self.now.started)
            return ()
        earlier = tuple(
            Earlier(other, place.container is call.place.container, number not in self.now.doubted)
            for number, (other, place) in enumerate(self.all)
            if number in self.now.alive and place.machine == call.place.machine
            if not ELSEWHERE.search("\n".join(self.lines[other.line : command.line - 1]))
        )
        if len(self.all) < MAX_JOBS and "timeout" not in call.place.wrappers:
            self.now = replace(self.now, started=self.now.started | {len(self.all)})
            self.all.append((command, call.place))
        return earlier

    @contextmanager
    def in_background(self) -> Iterator[None]:
        before = self.now.started
        yield
        self.now = replace(self.now, alive=self.now.alive | (self.now.started - before))

    @contextmanager
    def ending_together(self) -> Iterator[None]:
        """A container or a Slurm step takes its own background jobs with it."""
        before = self.now.alive
        yield
        self.now = replace(self.now, alive=self.now.alive & before)


def in_a_branch(running: Running) -> Running:
    """Its condition may be that an earlier server has died."""
    return replace(running, doubted=running.started)


def after_branches(before: Running, outcomes: list[Running]) -> Running:
    return Running(
        frozenset.intersection(*(one.started for one in outcomes)),
        frozenset.intersection(*(one.alive for one in outcomes)),
        before.doubted.union(*(one.doubted - before.started for one in outcomes)),
    )
