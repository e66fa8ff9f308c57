"""Engine flags that have a key of their own move there, so that the rules see one spelling."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from launcher.config.edit import value_at, with_value
from launcher.config.schema import Config, choices_of, kind_of
from launcher.errors import UsageError
from launcher.findings import Changes
from launcher.secrets import HIDDEN, blanked, hide, is_secret

KEY_OF_FLAG = {
    "tensor-parallel-size": "parallel.tp",
    "pipeline-parallel-size": "parallel.pp",
    "data-parallel-size": "parallel.dp",
    "decode-context-parallel-size": "parallel.dcp",
    "prefill-context-parallel-size": "parallel.pcp",
    "enable-expert-parallel": "parallel.ep",
    "ulysses-degree": "parallel.ulysses",
    "ring-degree": "parallel.ring",
    "cfg-parallel-size": "parallel.cfg",
    "tensor-parallel-degree": "parallel.tp",
    "data-parallel-degree": "parallel.dp",
    "pipefusion-parallel-degree": "parallel.pipefusion",
    "max-model-len": "engine.max_model_len",
    "gpu-memory-utilization": "engine.memory_fraction",
    "dtype": "engine.dtype",
    "quantization": "engine.quantization",
    "host": "serve.host",
    "port": "serve.port",
}
LONG_NAME = {
    "tp": "tensor-parallel-size",
    "pp": "pipeline-parallel-size",
    "dp": "data-parallel-size",
    "dcp": "decode-context-parallel-size",
    "pcp": "prefill-context-parallel-size",
    "ep": "enable-expert-parallel",
    "usp": "ulysses-degree",
    "ring": "ring-degree",
    "q": "quantization",
    "cc": "compilation-config",
}
VARIABLE_OF_FLAG = {"api-key": "VLLM_API_KEY", "hf-token": "HF_TOKEN"}
LITERAL_ASSIGNMENT = re.compile(r"""\b(\w+)=(?!["'\\]*[$`])""")


def long_name(flag: str) -> str:
    name = flag.lstrip("-").replace("_", "-")
    return LONG_NAME.get(name, name)


def with_changes(config: Config, changes: Changes) -> Config:
    """Apply the changes in order, so that a later key wins over an earlier flag and the reverse."""
    for key, value in changes.items():
        if key.startswith("engine.args."):
            flag, dot, rest = key.removeprefix("engine.args.").partition(".")
            key = f"engine.args.{long_name(flag)}{dot}{rest}"
        config = with_value(config, key, value)
        if key.startswith(("engine", "env", "slurm")):
            config = lifted(config)
    return config


def lifted(config: Config) -> Config:
    """Move flags to their keys and secrets out of sight. A malformed value stays for a rule to name."""
    args = value_at(config, "engine.args")
    if args and isinstance(args, dict):
        kept: dict[str, Any] = {}
        for flag, given in args.items():
            name, value = long_name(str(flag)), _decoded(given)
            if name.startswith("no-") and value is True:
                name, value = name.removeprefix("no-"), False
            if name in VARIABLE_OF_FLAG and not isinstance(value, bool):
                first = given[0] if given and isinstance(given, list | tuple) else given
                config = with_value(config, f"env.{VARIABLE_OF_FLAG[name]}", str(first))
            elif name in KEY_OF_FLAG and _fits(KEY_OF_FLAG[name], value):
                config = with_value(config, KEY_OF_FLAG[name], value)
            else:
                kept[name] = blanked(name, value)
        config = _lift_graph_mode(config | {"engine": config["engine"] | {"args": kept}})
    for name in LITERAL_ASSIGNMENT.findall(str(value_at(config, "slurm.setup"))):
        if is_secret(name):
            raise UsageError(f"slurm.setup would write {name} into the batch script. Export it beforehand.")
    env = config.get("env")
    if env and isinstance(env, dict):
        secret = {name: str(value) for name, value in env.items() if is_secret(str(name), value)}
        config = config | {"env": env | {name: hide(name, value) for name, value in secret.items()}}
    return config


def _lift_graph_mode(config: Config) -> Config:
    flag = "engine.args.compilation-config"
    mode = str(value_at(config, f"{flag}.cudagraph_mode") or "").upper()
    if mode not in choices_of(kind_of("engine.cudagraph_mode")):
        return config
    config = with_value(with_value(config, f"{flag}.cudagraph_mode", None), "engine.cudagraph_mode", mode)
    return config if value_at(config, flag) else with_value(config, flag, None)


def _decoded(value: Any) -> Any:
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _fits(key: str, value: Any) -> bool:
    try:
        return msgspec.convert(value, kind_of(key)) not in (None, HIDDEN)
    except msgspec.ValidationError:
        return False
