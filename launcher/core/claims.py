"""What launches hold on this machine. It needs only the standard library, so it can be sent to a host.

A claim is written into the names of abstract sockets. The kernel frees those however their process ends,
and shows them to every user. So there is no daemon and no file, and a stopped holder need not answer.
Only Linux has them, and each network namespace has its own.
"""

from __future__ import annotations

import base64
import errno
import json
import os
import re
import socket
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

SOCKETS = Path("/proc/net/unix")
PIECE = re.compile(rb" @launch-claim/(\w+)/(\d{1,4})/(\S+)$", re.MULTILINE)
PIECE_LENGTH = 72  # a socket's name has at most 107 bytes
MOST_BYTES = 2**20
TURN_SECONDS = 10  # a launch that is suspended in its turn must not hold up the others for good
ANY_ADDRESS = ("", "0.0.0.0", "::")


class Claim(NamedTuple):
    name: str  # what `launch stop` takes
    folder: str
    devices: dict[str, float]  # the share of each one's memory, by `device_key`
    ports: list[tuple[str, int]]  # each with its address
    user: str = ""


def device_key(platform: str, identity: str) -> str:
    """Launches with different values of LAUNCH_DEVICE_SCOPE do not see each other's devices."""
    return f"{os.environ.get('LAUNCH_DEVICE_SCOPE', '')}/{platform}/{identity}"


def has_room(claims: Iterable[Claim], key: str, share: float) -> bool:
    return round(share + sum(claim.devices.get(key, 0) for claim in claims), 6) <= 1


def port_holder(claims: Iterable[Claim], host: str, port: int) -> Claim | None:
    def overlaps(other: str) -> bool:
        both = {one.replace("localhost", "127.0.0.1") for one in (host, other)}
        return len(both) == 1 or not both.isdisjoint(ANY_ADDRESS)

    return next((one for one in claims if any(n == port and overlaps(at) for at, n in one.ports)), None)


@contextmanager
def turn() -> Iterator[None]:
    """One launch at a time reads the claims, chooses, and adds its own."""
    deadline = time.monotonic() + TURN_SECONDS
    with socket.socket(socket.AF_UNIX) as lock:
        while time.monotonic() < deadline:
            try:
                lock.bind("\0launch-claim-turn")
                break
            except OSError as problem:
                if problem.errno != errno.EADDRINUSE:
                    break
                time.sleep(0.005)
        yield


@contextmanager
def holding(claim: Claim) -> Iterator[None]:
    text, token = base64.b64encode(zlib.compress(json.dumps(claim).encode())).decode(), os.urandom(6).hex()
    with ExitStack() as sockets:
        for start in range(0, len(text) if SOCKETS.exists() else 0, PIECE_LENGTH):
            name = f"\0launch-claim/{token}/{start // PIECE_LENGTH}/{text[start : start + PIECE_LENGTH]}"
            sockets.enter_context(socket.socket(socket.AF_UNIX)).bind(name)
        yield


def held() -> list[Claim]:
    """Every user's claims. One that is half made, half gone or not ours is left out."""
    pieces: dict[bytes, dict[int, bytes]] = {}
    for _ in range(2):  # the kernel may skip a line when another socket closes during the reading
        with suppress(OSError):
            for token, number, text in PIECE.findall(SOCKETS.read_bytes()):
                pieces.setdefault(token, {})[int(number)] = text
    claims = []
    for parts in pieces.values():
        with suppress(ValueError, TypeError, AttributeError, ArithmeticError, RecursionError, zlib.error):
            claims.append(_decoded(b"".join(parts[number] for number in sorted(parts))))
    return sorted(claims, key=lambda claim: claim.folder)


def _decoded(text: bytes) -> Claim:
    name, folder, devices, ports, user, *_ = json.loads(
        zlib.decompressobj().decompress(base64.b64decode(text), MOST_BYTES)
    )
    return Claim(
        _printable(name),
        _printable(folder),
        {key: float(share) for key, share in devices.items()},
        [(str(host), int(port)) for host, port in ports],
        _printable(user),
    )


def _printable(text: str) -> str:
    """Another user wrote it, and it goes to this user's terminal."""
    return "".join(one if one.isprintable() else "?" for one in text[:4096])
