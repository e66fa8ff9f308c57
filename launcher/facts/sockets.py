"""This machine's TCP sockets, from /proc. Guardians take this file along: only the standard library."""

import errno
import ipaddress
import socket
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ESTABLISHED, LISTENING = 1, 10  # the kernel's numbers
EVERY_ADDRESS = {"0.0.0.0", "::"}


class Socket(NamedTuple):
    state: int
    inode: int


def bound(host: str, port: int, kind: int = socket.SOCK_STREAM, reuse: bool = False) -> socket.socket:
    probe = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, kind)
    try:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reuse)
        probe.bind((host, port))
    except BaseException:
        probe.close()
        raise
    return probe


def claim_port(host: str, port: int) -> socket.socket:
    """Reserve a TCP port among launches for as long as the socket is open, or raise OSError.

    vLLM binds its port late, lets others bind it too, and listens only after loading. So the claim
    is the UDP port of the same number, which only one process can have.
    """
    try:
        bound(host, port).close()
    except OSError as problem:
        # What a stopped server's connections leave behind is listed. A server that is loading is not.
        if problem.errno == errno.EADDRINUSE and sockets_on(host, port):
            bound(host, port, reuse=True).close()
        else:
            bound(host, port).close()  # the last of them may have just gone
    except (TypeError, ValueError) as problem:  # not even a host name
        raise OSError(str(problem)) from None
    return bound(host, port, socket.SOCK_DGRAM)


def sockets_on(host: str, port: int) -> list[Socket]:
    """The listeners and connections that have the address as their own."""
    found = []
    for table in ("tcp", "tcp6"):
        with suppress(OSError):
            wanted = {one[4][0] for one in socket.getaddrinfo(host or "0.0.0.0", port)}
            for line in Path("/proc/net", table).read_text(encoding="ascii").splitlines()[1:]:
                fields = line.split()
                address, number = fields[1].split(":")
                if int(number, 16) == port and (
                    wanted & EVERY_ADDRESS or _address(address) in wanted | EVERY_ADDRESS
                ):
                    found.append(Socket(int(fields[3], 16), int(fields[9])))
    return found


def _address(digits: str) -> str:
    words = (struct.pack("=I", int(digits[start : start + 8], 16)) for start in range(0, len(digits), 8))
    address = ipaddress.ip_address(b"".join(words))
    return str(getattr(address, "ipv4_mapped", None) or address)
