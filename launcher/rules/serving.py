"""The address that a server listens on, and its keys."""

import errno
import os
import re
from collections.abc import Iterator

from launcher.config.aliases import key_variables
from launcher.core.command import is_loopback
from launcher.core.findings import Report, error, note, warning
from launcher.core.launch import Launch
from launcher.core.secrets import HIDDEN, KEY_VARIABLE
from launcher.rules.base import Topic

rule = Topic(topic="servers", kind="own")


@rule("open-address", servers=True, source="vllm entrypoints/serve/middleware")
def open_address(launch: Launch) -> Iterator[Report]:
    """Anyone who can reach an address other than loopback can use the model, unless it has a key.

    A key covers only /v1, /v2, /inference and /cohere. A pasted command gets a note, since this is
    vLLM's own default.
    """
    if not launch.spec.is_local and not launch.pasted:
        return
    host = launch.spec.serve.host
    keyed = launch.spec.env.get(KEY_VARIABLE) or (not launch.pasted and os.environ.get(KEY_VARIABLE))
    if is_loopback(host) or keyed or launch.args.get("headless"):
        return
    message = f"the server listens on {host} without a key, so anyone on the network can use it"
    if launch.pasted:
        yield note(message, "Export VLLM_API_KEY, or add --host 127.0.0.1.")
    else:
        yield warning(message, "Export VLLM_API_KEY, or listen on loopback.", {"serve.host": "127.0.0.1"})


@rule("host-invalid", servers=True)
def host_invalid(launch: Launch) -> Iterator[Report]:
    """The host is a name or an address alone. The port has a setting of its own."""
    if found := re.fullmatch(r"(?:\w+://)?([\w.-]+):(\d{1,5})/?", launch.spec.serve.host):
        changes = {"serve.host": found[1], "serve.port": int(found[2])}
        yield error(f"{found[0]} is not a host", "Give the host and the port apart.", changes)


@rule("port-busy", servers=True)
def port_busy(launch: Launch) -> Iterator[Report]:
    """A real run tries its port first. vLLM would share it with another vLLM, and answers would mix.

    A server that is still loading holds its port too, though nothing listens there yet.
    """
    spec = launch.spec
    if launch.mode != "run" or not spec.is_local or spec.cluster.rank:
        return
    from launcher.core.plan import DEFAULT_PORT
    from launcher.facts.ports import free_port, port_problem

    port = spec.serve.port or (DEFAULT_PORT if spec.stays_up else 0)
    if problem := port_problem(spec.serve.host, port):
        if problem.errno in (errno.EADDRINUSE, errno.EACCES):
            yield error(
                f"port {port} on {spec.serve.host} cannot be had: {problem.strerror}",
                "Stop what holds it, or use another.",
                *({"serve.port": other} for other in (port + 1, port + 2, free_port())),
            )
        else:
            yield error(
                f"this machine cannot listen on {spec.serve.host}: {problem.strerror or problem}",
                "Use one of its own addresses.",
                {"serve.host": "127.0.0.1"},
            )


@rule("secret-in-flag")
def secret_in_flag(launch: Launch) -> Iterator[Report]:
    """A command line can be read by every user of the machine, and a plan is printed and recorded.

    So a key inside a flag's value is dropped as the config is read. --api-key and --hf-token have
    variables of their own, and move there by themselves.
    """
    for name, value in {} if launch.pasted else launch.args.items():
        if HIDDEN in str(value):
            yield error(
                f"--{name} holds a key or password, which a plan never carries",
                "Take it out, and give it to the engine in a variable.",
                {f"engine.args.{name}": None},
            )


@rule("secret-missing")
def secret_missing(launch: Launch) -> Iterator[Report]:
    """Records and imported commands hold <hidden> in place of a key, which must then be exported."""
    if launch.mode != "run" or launch.spec.in_pod:
        return
    for name, value in launch.spec.env.items():
        if value != HIDDEN or name in launch.secrets:
            continue
        if os.environ.get(name):
            yield note(
                f"{name} has the value that is exported now. Keys are never recorded, so it may differ "
                "from an earlier run's"
            )
        else:
            # Without its keys the server would be open to anyone, or shut to some of its users.
            report = error if key_variables(KEY_VARIABLE, [name]) else warning
            yield report(f"the launch names {name}, whose value is not set", f"Export {name}.")
