"""Runs on a host, with only the standard library. Each line of input calls a method of `Agent`.

Its listeners and claims last until its input closes or falls silent.
"""

import fcntl
import json
import os
import queue
import socket
import struct
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from launcher.core.claims import Claim, has_room, held, holding, port_holder, turn
from launcher.facts.sockets import bound, claim_port

FRAME = "@agent "
SIOCGIFADDR = 0x8915
SILENT_SECONDS = 120
Listener = tuple[str, int, str]  # its address and port, and the word that it answers with


def reach(listener: Listener, seconds: float) -> tuple[str | None, str | None]:
    """Our own address on the way there, or else what went wrong."""
    address, port, word = listener
    try:
        with socket.create_connection((address, port), timeout=seconds) as link:
            if link.recv(len(word), socket.MSG_WAITALL) == word.encode():
                return link.getsockname()[0], None
            return None, "another machine answers there"
    except OSError as problem:
        return None, str(problem.strerror or problem).lower()


def _greet(server: socket.socket, word: str) -> None:
    with suppress(OSError):
        while True:
            with server.accept()[0] as link, suppress(OSError):
                link.sendall(word.encode())
                link.settimeout(1)
                link.recv(1)  # the side that closes first keeps its port busy for a minute


class Agent:
    def __init__(self) -> None:
        self.name = self.folder = ""
        self.taken, self.listeners = list[ExitStack](), list[socket.socket]()

    def addresses(self) -> dict[str, str]:
        """IPv4, by interface. Those with a default route come first."""
        found, usual = {}, []
        with suppress(OSError):
            rows = (line.split() for line in Path("/proc/net/route").read_text("ascii").splitlines())
            usual = [row[0] for row in rows if row[1:2] == ["00000000"]]
        for name in (*usual, *(name for _, name in socket.if_nameindex())):
            with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
                reply = fcntl.ioctl(probe, SIOCGIFADDR, struct.pack("256s", name.encode()[:15]))
                found[name] = socket.inet_ntoa(reply[20:24])
        return found

    def resolve(self, name: str) -> str | None:
        with suppress(OSError, ValueError):
            return socket.gethostbyname(name)
        return None

    def listen(self, address: str, port: int = 0) -> Listener | None:
        try:
            server, word = bound(address, port, reuse=bool(port)), os.urandom(8).hex()
        except (OSError, ValueError, TypeError):
            return None
        self.listeners.append(server)
        server.listen(512)
        threading.Thread(target=_greet, args=(server, word), daemon=True).start()
        return address, server.getsockname()[1], word

    def stop_listening(self) -> None:
        while self.listeners:
            with self.listeners.pop() as server:
                server.shutdown(socket.SHUT_RDWR)  # closing alone would not wake its thread

    def reach(self, listeners: list[Listener], seconds: float) -> list[tuple[str | None, str | None]]:
        with ThreadPoolExecutor(64) as pool:
            return list(pool.map(lambda listener: reach(listener, seconds), listeners))

    def introduce(self, name: str, folder: str) -> None:
        self.name, self.folder = name, folder

    def claims(self) -> list[Claim]:
        """Those of other launches. Two of our hosts may be one machine."""
        return [claim for claim in held() if claim.folder != self.folder]

    def take_devices(self, keys: list[str], count: int, share: float) -> list[str] | None:
        """The first that have room. Those that nobody holds come before shared ones."""
        with turn():
            others = self.claims()
            free = [key for key in keys if has_room(others, key, share)]
            chosen = sorted(free, key=lambda key: not has_room(others, key, 1))[:count]
            if len(chosen) < count:
                return None
            self._hold(dict.fromkeys(chosen, share), [])
        return chosen

    def port_problem(self, address: str, ports: list[int]) -> str | None:
        others = self.claims()
        for port in ports:
            if holder := port_holder(others, address, port):
                return f"port {port} is held by the run {holder.name} ({holder.folder})"
            try:
                claim_port(address, port).close()
            except OSError as problem:
                return f"port {port} on {address} cannot be had: {problem.strerror or problem}"
        return None

    def take_ports(self, address: str, ports: list[int]) -> str | None:
        with turn():
            if not (problem := self.port_problem(address, ports)):
                self._hold({}, [(address, port) for port in ports])
        return problem

    def give_back(self) -> None:
        """What was taken last."""
        self.taken.pop().close()

    def _hold(self, devices: dict[str, float], ports: list[tuple[str, int]]) -> None:
        self.taken.append(stack := ExitStack())
        stack.enter_context(holding(Claim(self.name, self.folder, devices, ports)))


def main() -> None:
    lines: queue.Queue[bytes] = queue.Queue()

    def read() -> None:
        while True:
            lines.put(line := sys.stdin.buffer.readline())
            if not line:
                os._exit(0)

    threading.Thread(target=read, daemon=True).start()
    agent = Agent()
    with suppress(queue.Empty):
        while line := lines.get(timeout=SILENT_SECONDS):
            if line.strip():  # an empty line only shows that the launcher is there
                method, *arguments = json.loads(line)
                answer = getattr(agent, method)(*arguments)
                sys.stdout.write(f"\n{FRAME}{json.dumps(answer)}\n")
                sys.stdout.flush()
    os._exit(0)
