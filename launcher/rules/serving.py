"""The address that a server listens on, and its keys."""

import errno
import os
import re
from collections.abc import Iterator

from launcher.config.aliases import key_variables
from launcher.core.claims import Claim, port_holder
from launcher.core.command import is_loopback
from launcher.core.findings import Report, error, note, warning
from launcher.core.launch import Launch
from launcher.core.secrets import HIDDEN, KEY_VARIABLE
from launcher.facts.taken import described, listens, neighbours, others, port_of, ports_of, stop_commands
from launcher.facts.vacancies import port_was
from launcher.rules.base import Topic

rule = Topic(topic="servers", kind="own")


@rule("open-address", servers=True, whole=True, source="vllm entrypoints/serve/middleware")
def open_address(launch: Launch) -> Iterator[Report]:
    """Anyone who can reach an address other than loopback can use the model, unless it has a key.

    vLLM's key covers only /v1, /v2, /inference and /cohere. A pasted command gets a note, since this is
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


@rule("host-invalid", servers=True, whole=True)
def host_invalid(launch: Launch) -> Iterator[Report]:
    """The host is a name or an address alone. The port has a setting of its own."""
    if found := re.fullmatch(r"(?:\w+://)?([\w.-]+):(\d{1,5})/?", launch.spec.serve.host):
        changes = {"serve.host": found[1], "serve.port": int(found[2])}
        yield error(f"{found[0]} is not a host", "Give the host and the port apart.", changes)


@rule("port-busy", servers=True, whole=True)
def port_busy(launch: Launch) -> Iterator[Report]:
    """A real run tries its port first. vLLM would share it with another vLLM, and answers would mix.

    A launch holds its port while it loads and between restarts, though nothing listens there then.
    Without serve.port, a server takes the first free port from 8000.
    """
    spec, real = launch.spec, launch.mode == "run"
    if not listens(launch) or not (real or neighbours(launch)):
        return
    claims = [claim for claim in others(launch) if real or not claim.folder]
    wanted = ports_of(launch) if port_of(launch) else [("serve.port", spec.serve.host, 0), *ports_of(launch)]
    for key, host, port in wanted:
        holder = port_holder(claims, host, port)
        problem = port_was(host, port) if real and spec.is_local else None
        if holder or (problem and problem.errno in (errno.EADDRINUSE, errno.EACCES)):
            yield port_refusal(key, host, port, holder, problem)
        elif problem:
            yield error(
                f"this machine cannot listen on {host}: {problem.strerror or problem}",
                "Use one of its own addresses.",
                {"serve.host": "127.0.0.1"},
            )
        if holder or problem:
            return


def port_refusal(key: str, host: str, port: int, holder: Claim | None, problem: OSError | None) -> Report:
    why = f"{described(holder)} holds it" if holder else problem and problem.strerror
    message = f"port {port} on {host} cannot be had: {why}"
    if holder and not holder.folder:
        return error(message, f"Leave {key} out, and each gets a free one.", {key: None})
    stop = f"Free it with {stop_commands([holder])}" if holder else "Stop what holds it"
    near = [{key: other} for other in (port + 1, port + 2) if key == "serve.port"]
    return error(message, f"{stop}, or use another.", *near, {key: None})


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
