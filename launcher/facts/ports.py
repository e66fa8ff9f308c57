"""Whether a port on this machine can be had, and who uses it."""

import errno
import socket
from contextlib import suppress
from typing import Any

import psutil

from launcher.core.command import EVERYWHERE

_handed_out: set[int] = set()


def _bound(host: str, port: int, kind: int = socket.SOCK_STREAM, reuse: bool = False) -> socket.socket:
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
        _bound(host, port).close()
    except OSError as problem:
        # What a stopped server's connections leave behind is listed. A server that is loading is not.
        if problem.errno == errno.EADDRINUSE and sockets_on(host, port):
            _bound(host, port, reuse=True).close()
        else:
            _bound(host, port).close()  # the last of them may have just gone
    except (TypeError, ValueError) as problem:  # not even a host name
        raise OSError(str(problem)) from None
    return _bound(host, port, socket.SOCK_DGRAM)


def port_problem(host: str, port: int) -> OSError | None:
    try:
        claim_port(host, port).close()
    except OSError as problem:
        return problem
    return None


def sockets_on(host: str, port: int) -> list[Any]:
    """This machine's listeners and connections that have the address as their own, as psutil gives them."""
    with suppress(OSError, psutil.Error):
        addresses = {found[4][0] for found in socket.getaddrinfo(host, port)} | set(EVERYWHERE)
        return [
            one
            for one in psutil.net_connections("tcp")
            if one.laddr
            and one.laddr.port == port
            and (host in EVERYWHERE or one.laddr.ip.removeprefix("::ffff:") in addresses)
        ]
    return []


def free_port() -> int:
    while True:
        with _bound("127.0.0.1", 0) as probe:
            port = probe.getsockname()[1]
        if port not in _handed_out and not port_problem("127.0.0.1", port):
            _handed_out.add(port)
            return port
