"""The command of vllm-router."""

import json
from math import ceil

from launcher.config.aliases import long_name
from launcher.core.backend import Args
from launcher.core.launch import Launch
from launcher.core.plan import DEFAULT_PORT, ROUTER, Process, Role, Server
from launcher.core.secrets import KEY_VARIABLE
from launcher.core.spec import DECODE, PREFILL, SERVER
from launcher.core.tables import WORKERS

STARTER = WORKERS / "served" / "vllm_router_with_key.py"
FLAG_OF_ROLE = {SERVER: "worker-urls", PREFILL: "prefill", DECODE: "decode"}
# Its own half hour counts the whole answer, and would cut a long one short.
REQUEST_SECONDS = 24 * 3600
ANY_HOST = "*,0.0.0.0/0"  # it does not match an address with *


def _own_flags(launch: Launch) -> Args:
    return {long_name(flag): value for flag, value in launch.spec.router.args.items()}


def router_role(
    launch: Launch, node: int, urls: dict[str, list[str]], model: str, metrics_port: int
) -> tuple[Role, dict[str, str]]:
    """With the files that it needs. `urls` holds the engines', by role."""
    spec = launch.spec
    server = Server(spec.serve.host, spec.serve.port or DEFAULT_PORT, model, node)
    flags: Args = {
        "host": server.host,
        "port": server.port,
        "policy": "round_robin",
        "worker-startup-check-interval": 1,
        "worker-startup-timeout-secs": ceil(spec.timeouts.start),
        "request-timeout-secs": max(REQUEST_SECONDS, ceil(spec.timeouts.request)),
        "prometheus-host": "127.0.0.1",
        "prometheus-port": metrics_port,
    }
    words = [word for flag, value in (flags | _own_flags(launch)).items() for word in _words(flag, value)]
    if SERVER in urls:
        words += _words(FLAG_OF_ROLE[SERVER], urls[SERVER])
    else:
        words.append("--vllm-pd-disaggregation")
        words += [word for role in urls for url in urls[role] for word in _words(FLAG_OF_ROLE[role], url)]
    # A proxy that is exported for downloads must not get the engines' requests.
    env = {"PYTHONUNBUFFERED": "1", "NO_PROXY": ANY_HOST, "no_proxy": ANY_HOST}
    if "log-level" not in _own_flags(launch):
        # Else its line a second would hide an engine that hangs. The flag's word for this differs by build.
        env["RUST_LOG"] = "warn"
    env |= {name: value for name, value in spec.env.items() if name in (KEY_VARIABLE, "PYTHONPATH")}
    start: tuple[str, ...] = (STARTER.name,)
    if spec.is_local and not (launch.key or spec.router.image):
        # It would hand an exported OPENAI_API_KEY to the engines.
        start, env = ("-m", "vllm_router.launch_router"), env | {"OPENAI_API_KEY": ""}
    process = Process(node, (launch.router_python, *start, *words), env)
    files = {STARTER.name: STARTER.read_text("utf-8")} if STARTER.name in start else {}
    return Role(ROUTER, (process,), server=server), files


def _words(flag: str, value: object) -> list[str]:
    if value is None or isinstance(value, bool):
        return [f"--{flag}"] * bool(value)
    if isinstance(value, dict):
        return [f"--{flag}", json.dumps(value)]
    return [f"--{flag}", *map(str, value if isinstance(value, list | tuple) else [value])]
