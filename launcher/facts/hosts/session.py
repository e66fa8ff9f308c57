"""An open login to a host's `agent`."""

import json
import os
import select
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from inspect import getsource
from tempfile import TemporaryFile
from typing import Any

from launcher.core.spec import RunSpec
from launcher.facts import asking, containers
from launcher.facts.boot import boot
from launcher.facts.hosts import agent
from launcher.facts.hosts.machines import Machine, machines
from launcher.facts.hosts.shell import ANSWER_SECONDS, NoAnswer, last_words, side_by_side
from launcher.facts.installed import FAR_PROBE_SECONDS

SHIPPED = ("launcher.core.claims", "launcher.facts.sockets", agent.__name__)
BOOT = boot("launch-agent")
LOADER = """
if sys.version_info < (3, 10):
    sys.exit("%s is older than Python 3.10" % sys.executable)
for name, source in sent["modules"]:
    module = sys.modules[name] = type(sys)(name)
    exec(compile(source, name, "exec"), vars(module))
module.main()
"""
LEAVING_SECONDS = 5


class Session:
    def __init__(self, spec: RunSpec, node: int, machine: Machine) -> None:
        self.node, self.machine, self.site, python = node, machine, machine.site, machine.python
        if not python:
            if not containers.image_runs(spec, node):
                raise NoAnswer(f"{machine.name} has no Python 3.10, and cannot run the image")
            self.site, python = (
                asking.named(containers.asking_site(spec, node)),
                spec.engine.python or "python3",
            )
        self.errors, self.unread = TemporaryFile(), b""  # noqa: SIM115
        self.client = subprocess.Popen(
            self.site.command(python, "-c", BOOT),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            start_new_session=True,  # claims must outlast Ctrl-C, until the engines have stopped
        )

    def start(self, name: str, folder: str) -> None:
        modules = [(one, getsource(import_module(one))) for one in SHIPPED]
        self.send(json.dumps({"launch-agent": LOADER, "modules": modules}))
        self.send(json.dumps(["introduce", name, folder]))
        self._answer(FAR_PROBE_SECONDS if self.site.container else ANSWER_SECONDS)

    def call(self, method: str, *arguments: object) -> Any:
        self.send(json.dumps([method, *arguments]))
        return self._answer(ANSWER_SECONDS)

    def send(self, line: str) -> None:
        assert self.client.stdin
        with suppress(OSError, ValueError):  # the missing answer tells
            self.client.stdin.write(line.encode() + b"\n")
            self.client.stdin.flush()

    def close(self) -> None:
        assert self.client.stdin and self.client.stdout
        with suppress(OSError):
            self.client.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.client.wait(LEAVING_SECONDS)
        self.client.kill()
        if self.client.wait():
            asking.remove(self.site)
        self.client.stdout.close()
        self.errors.close()

    def _answer(self, seconds: float) -> Any:
        assert self.client.stdout
        deadline, name = time.monotonic() + seconds, self.machine.name
        while True:
            line, ended, rest = self.unread.partition(b"\n")
            if ended:
                self.unread = rest
                if line.startswith(frame := agent.FRAME.encode()):
                    return json.loads(line.removeprefix(frame))
            elif not select.select([self.client.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
                raise NoAnswer(f"{name} gave no answer in {seconds:g} s")
            elif more := os.read(self.client.stdout.fileno(), 2**16):
                self.unread += more
            else:
                raise NoAnswer(f"the login to {name} ended: {last_words(self.errors) or 'it said nothing'}")


@contextmanager
def sessions(spec: RunSpec, name: str = "", folder: str = "") -> Iterator[Sequence[Session]]:
    """One for each host. What they claim is in the name of this run."""
    opened: list[Session] = []

    def open_one(numbered: tuple[int, Machine]) -> Session:
        opened.append(session := Session(spec, *numbered))
        session.start(name, folder)
        return session

    with ExitStack() as stack:
        stack.callback(side_by_side, Session.close, opened)
        yield side_by_side(open_one, enumerate(machines(spec)))
