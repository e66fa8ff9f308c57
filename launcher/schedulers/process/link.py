"""Takes a guardian's place for a process on an ssh host or in a container, and starts `far` there.

Its first line of input is a `Call`. From then on it obeys the same signals and closed input as a guardian.
Our code and the order go over the client's input, so the far side needs only Python, and no command line
holds a key.
"""

import base64
import json
import os
import random
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from inspect import getsource
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypedDict

from launcher.facts.boot import boot
from launcher.schedulers import LOG_FILE
from launcher.schedulers.outputs import enter_in_index, keep_output
from launcher.schedulers.process import far
from launcher.schedulers.process.guardian import Wishes
from launcher.schedulers.process.relay import announce, redacted, whole_lines, write
from launcher.schedulers.process.tree import end

# Each after those that it imports.
SHIPPED = (
    "launcher.core.secrets",
    "launcher.facts.sockets",
    "launcher.schedulers",
    "launcher.schedulers.process",
    *(
        f"launcher.schedulers.process.{name}"
        for name in ("grace", "tree", "relay", "lookout", "guardian", "far")
    ),
)
BOOT = boot("launch-guardian")
LOADER = """
if sys.version_info < (3, 10):
    sys.exit("launch: error: %s is older than Python 3.10" % sys.executable)
for name, source in sent["modules"]:
    module = sys.modules[name] = type(sys)(name)
    parent, _, leaf = name.rpartition(".")
    setattr(sys.modules.get(parent, module), leaf, module)
    exec(compile(source, name, "exec"), vars(module))
module.main(sent["order"])
"""
OUTPUT = re.compile(r"(\.\./\d+/)?outputs/[^./][^/]*")  # a sweep's points lie side by side
LOST = 255  # as ssh exits
UNSTARTED_SECONDS, REMOVAL_SECONDS = 5, 60
# sshd drops logins while ten are under way (MaxStartups), as with many replicas or one jump host.
TURNED_AWAY = re.compile(r"exchange_identification|^Connection (closed|reset) by ", re.MULTILINE)
LOGIN_WAITS = (0.5, 1, 2, 4, 8)  # seconds, and up to twice as long


class Call(TypedDict):
    client: list[str]  # ssh or the container runtime, with the command that runs BOOT
    removal: list[str]
    what: str  # "the connection to HOST" or "the container"
    order: far.Order


class Link:
    def __init__(self, call: Call) -> None:
        self.call, self.order = call, call["order"]
        self.since: float | None = None  # set once the far side has spoken
        self.status: int | None = None
        self.missed, self.touched, self.data = 0, 0, bytearray()
        self.turned_away = False
        self.kept: Path | None = None  # the file that came last
        pipe = subprocess.PIPE
        self.client = subprocess.Popen(call["client"], stdin=pipe, stdout=pipe, stderr=pipe)
        assert self.client.stdin and self.client.stdout and self.client.stderr
        self.input = self.client.stdin
        self.readers = [
            threading.Thread(target=self._read, args=(self.client.stdout,), daemon=True),
            threading.Thread(target=self._read_errors, args=(self.client.stderr,), daemon=True),
        ]
        for thread in (*self.readers, threading.Thread(target=self._send_order, daemon=True)):
            thread.start()

    def follow(self, wishes: Wishes) -> None:
        deadline = None
        while self.client.poll() is None and not self.is_silent:
            if wishes.stop and not deadline:
                deadline = time.monotonic() + UNSTARTED_SECONDS
            if deadline and time.monotonic() > deadline + self._time_to_stop:
                break
            if self.since:  # before that, our words would be read as a part of the order
                self.missed += 1
                self._say(far.BEAT + far.STOP * wishes.stop + far.HURRY * wishes.hurry)
            wishes.wait(far.BEAT_SECONDS if self.since else 0.1)
        end([self.client.pid], UNSTARTED_SECONDS)
        self.client.wait()
        for reader in self.readers:
            reader.join(5)

    @property
    def is_silent(self) -> bool:
        return self.missed > self.order["patience"]

    @property
    def _time_to_stop(self) -> float:
        return self.order["grace"] + REMOVAL_SECONDS if self.since else 0

    def _send_order(self) -> None:
        modules = [(name, getsource(import_module(name))) for name in SHIPPED]
        sent = {"launch-guardian": LOADER, "modules": modules, "order": self.order}
        with suppress(OSError):
            self.input.write(json.dumps(sent).encode() + b"\n")
            if self.order["carried"]:
                self._send_carried()
            self.input.flush()

    def _send_carried(self) -> None:
        tops = list(map(Path, self.order["carried"]))
        for path in filter(Path.is_file, chain(tops, *(top.rglob("*") for top in tops))):
            try:
                with path.open("rb") as file:
                    while chunk := file.read(far.CHUNK_BYTES):
                        self.input.write(
                            json.dumps([str(path), base64.b64encode(chunk).decode()]).encode() + b"\n"
                        )
                        os.utime(LOG_FILE)  # data is moving, so it is no hang
            except (
                FileNotFoundError,
                PermissionError,
            ) as problem:  # else the far side would wait for the end
                write(f"OSError: cannot send {path}: {problem.strerror}\n")
        self.input.write(b"null\n")

    def _say(self, word: bytes) -> None:
        with suppress(OSError):
            os.write(self.input.fileno(), word)

    def _read(self, lines: IO[bytes]) -> None:
        for line in lines:
            other, _, frame = line.decode(errors="replace").partition(far.FRAME)
            if other.strip():
                write(redacted(other.rstrip()) + "\n")
            with suppress(ValueError):  # no frame, or one that a lost link has cut
                self._take(*json.loads(frame))
                self.missed = 0

    def _read_errors(self, errors: IO[bytes]) -> None:
        for text in whole_lines(errors.fileno()):
            self.turned_away |= bool(TURNED_AWAY.search(text))
            write(redacted(text))

    def _take(self, kind: str, value: Any) -> None:
        if kind == "text":
            write(value)
        elif kind == "hello":
            self.since = value
        elif kind == "exit":
            self.status = value
        elif kind == "data":
            self.data += base64.b64decode(value)
        elif kind == "file":
            self._keep(value)
        elif kind == "entry" and self.kept:
            with suppress(OSError):  # the output then counts as missing
                enter_in_index(self.kept.parent.parent, value.encode())
        elif kind == "beat" and value != self.touched and not self.order["folder"]:
            self.touched = value
            with suppress(OSError):
                os.utime(LOG_FILE)

    def _keep(self, name: str) -> None:
        data, self.data, self.kept = bytes(self.data), bytearray(), None
        if OUTPUT.fullmatch(name) or name in self.order["wanted"]:
            try:
                keep_output(Path(name), data)
                self.kept = Path(name)
            except OSError as problem:
                write(f"OSError: cannot write {name}: {problem.strerror}\n")


def remove_container(removal: list[str]) -> None:
    if removal:
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(removal, stdin=subprocess.DEVNULL, capture_output=True, timeout=REMOVAL_SECONDS)


def followed(call: Call, wishes: Wishes) -> Link:
    """To its end. A login that was turned away has started nothing, so it is tried again."""
    for seconds in (*LOGIN_WAITS, 0):
        (link := Link(call)).follow(wishes)
        if link.since or not (link.turned_away and seconds):
            break
        until = time.monotonic() + seconds * random.uniform(1, 2)
        while not wishes.stop and (left := until - time.monotonic()) > 0:
            wishes.wait(left)
        if wishes.stop:
            break
        write("[launch: the login was turned away, so it is tried again]\n")
    return link


def main(call: Call) -> int:
    wishes = Wishes()
    try:
        link = followed(call, wishes)
    except OSError as problem:
        write(f"OSError: cannot start {call['client'][0]}: {problem.strerror}\n")
        return LOST
    if link.status is not None:
        return link.status
    if not wishes.stop:
        silent, ended = f"was silent for {link.missed - 1} s", f"ended with status {link.client.returncode}"
        write(f"launch: error: {call['what']} {silent if link.is_silent else ended}\n")
        if link.since:
            announce("lost", name=call["what"])
    remove_container(call["removal"])
    if link.since and call["order"]["owned"]:  # it was killed before it could hand its files over
        wishes.stop, call["order"]["argv"], call["order"]["since"] = True, [], link.since
        (again := Link(call)).follow(wishes)
        if again.status is None:
            remove_container(call["removal"])
    return LOST


if __name__ == "__main__":
    first = sys.stdin.buffer.readline()
    os._exit(main(json.loads(first)) if first.endswith(b"\n") else LOST)
