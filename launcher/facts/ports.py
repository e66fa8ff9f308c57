"""Whether a port on this machine can be had."""

from launcher.facts.sockets import bound, claim_port

_handed_out: set[int] = set()


def port_problem(host: str, port: int) -> OSError | None:
    try:
        claim_port(host, port).close()
    except OSError as problem:
        return problem
    return None


def free_port() -> int:
    while True:
        with bound("127.0.0.1", 0) as probe:
            port = probe.getsockname()[1]
        if port not in _handed_out and not port_problem("127.0.0.1", port):
            _handed_out.add(port)
            return port
