"""A spec in vLLM's flags."""

import json
import shlex
from typing import Any

from launcher.backends.shared.flags import render_flags
from launcher.config.aliases import KEY_OF_FLAG, VARIABLE_OF_FLAG, key_variables
from launcher.config.edit import with_value
from launcher.core.backend import Args
from launcher.core.launch import Launch
from launcher.core.plan import DEFAULT_PORT
from launcher.facts.flags import flag_table

CLI_MODULE = "vllm.entrypoints.cli.main"
SERVER_MODULE = "vllm.entrypoints.openai.api_server"
WITH_KEYS = (
    "import os, runpy, sys; sys.argv += ['--api-key', *(os.environ[name] for name in {names})]; "
    "runpy.run_module({module!r}, run_name='__main__', alter_sys=True)"
)
# The other aliases are those of the diffusion engines.
FLAG_OF_KEY = {key: flag for flag, key in KEY_OF_FLAG.items() if not flag.endswith("-degree")}
del FLAG_OF_KEY["parallel.cfg"]


def server_port(launch: Launch) -> int:
    return launch.spec.serve.port or DEFAULT_PORT


def served_name(launch: Launch) -> str:
    names = launch.args.get("served-model-name") or launch.spec.model.path
    return str(names[0] if isinstance(names, list | tuple) else names)


def engine_flags(launch: Launch) -> Args:
    """The flags that every node shares, by long name."""
    flags: Args = {}
    for key, flag in FLAG_OF_KEY.items():
        group, name = key.split(".")
        value = getattr(getattr(launch.spec, group), name)
        if value is not None and (group != "parallel" or name in launch.parallel.used):
            flags[flag] = value
    return _with_graph_mode(launch, flags | {"port": server_port(launch)} | launch.args)


def _with_graph_mode(launch: Launch, flags: Args) -> Args:
    mode = launch.spec.engine.cudagraph_mode
    if mode and launch.uses("vllm>=0.10.1"):
        return with_value(flags, "compilation-config.cudagraph_mode", mode)
    if mode == "NONE":
        return flags | {"enforce-eager": True}
    if mode == "FULL":
        return with_value(flags, "compilation-config.full_cuda_graph", True)
    return flags


def serve_argv(launch: Launch, flags: Args) -> tuple[str, ...]:
    """The whole command. The order of the flags is fixed, so equal launches give equal commands."""
    model = str(launch.spec.model.path)
    start = (CLI_MODULE, "serve", model) if launch.uses("vllm>=0.8") else (SERVER_MODULE, "--model", model)
    keyed = [flag for flag in FLAG_OF_KEY.values() if flag in flags]
    ordered = {flag: flags[flag] for flag in (*keyed, *sorted(flags))}
    table = flag_table("vllm", launch.versions.known["vllm"])
    return module_argv(launch, *start, *render_flags(ordered, [table]))


def module_argv(launch: Launch, module: str, *words: str) -> tuple[str, ...]:
    """vLLM reads one key from its variable. Several are added to its arguments out of sight of `ps`."""
    if len(names := key_variables(VARIABLE_OF_FLAG["api-key"], launch.spec.env)) < 2:
        return (launch.python, "-m", module, *words)
    return (launch.python, "-c", WITH_KEYS.format(names=names, module=module), *words)


def spell(key: str, value: Any) -> str | None:
    if key == "engine.cudagraph_mode":
        key = "engine.args.compilation-config.cudagraph_mode"
    if key == "cluster.ray":
        key, value = "engine.args.distributed-executor-backend", "ray" if value else None
    if key not in FLAG_OF_KEY and not key.startswith("engine.args."):
        return None
    flag, _, field = FLAG_OF_KEY.get(key, key.removeprefix("engine.args.")).partition(".")
    if value is None or (value is False and key == "parallel.ep"):
        return f"drop {field} from --{flag}" if field else f"drop --{flag}"
    if field:
        return f"--{flag} {shlex.quote(json.dumps(with_value({}, field, value)))}"
    return shlex.join(render_flags({flag: value}, []))
