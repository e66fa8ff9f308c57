"""Whether a port on this machine can be had."""

import socket

DEFAULT_PORT = 8000
_handed_out: set[int] = set()


def _bind(host: str, port: int) -> int:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind((host, port))
        return probe.getsockname()[1]


def port_problem(host: str, port: int) -> OSError | None:
    """vLLM shares its port with any other vLLM that has it, so only a bind of our own can tell."""
    try:
        _bind(host, port)
    except OSError as problem:
        return problem
    except (TypeError, ValueError) as problem:  # not even a host name
        return OSError(str(problem))
    return None


def free_port() -> int:
    while (port := _bind("127.0.0.1", 0)) in _handed_out:
        pass
    _handed_out.add(port)
    return port
