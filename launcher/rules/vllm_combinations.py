"""Flags that need, or exclude, another flag or a variable."""

from collections.abc import Iterator
from typing import get_args

from launcher.backends.vllm.settings import section
from launcher.command import UNKNOWN
from launcher.findings import Changes, Problem, error
from launcher.launch import Launch
from launcher.rules.base import rule
from launcher.spec import GraphMode

ALLOCATOR = "PYTORCH_CUDA_ALLOC_CONF"
# The release from which each field is refused, and the field that has taken its place.
RETIRED_FIELDS = {
    "use_cudagraph": ("0.13", "cudagraph_mode"),
    "full_cuda_graph": ("0.13", "cudagraph_mode"),
    "use_inductor": ("0.13", "backend"),
    "level": ("0.18", "mode"),
}
TEXT_ONLY = ("llama", "mistral", "mixtral", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "deepseek_v3")


@rule("kv-connector", backends=("vllm",), source="vllm config/kv_transfer.py")
def kv_connector(launch: Launch) -> Iterator[Problem]:
    """A KV connector needs its role: kv_producer, kv_consumer or kv_both."""
    config = section(launch, "kv-transfer-config")
    if config.get("kv_connector") and not config.get("kv_role"):
        both: Changes = {"engine.args.kv-transfer-config.kv_role": "kv_both"}
        yield error(f"the KV connector {config['kv_connector']} has no kv_role", "Give it one.", both)


@rule(
    "expandable-segments",
    backends=("vllm",),
    platforms=("cuda",),
    source="vllm config/vllm.py, _verify_kv_transfer_compat; device_allocator/cumem.py",
)
def expandable_segments(launch: Launch) -> Iterator[Problem]:
    """Expandable segments move memory. Sleep mode refuses them up to 0.20.0, and KV connectors from 0.21."""
    if "expandable_segments:True" not in launch.spec.env.get(ALLOCATOR, ""):
        return
    sleeps = launch.args.get("enable-sleep-mode")
    connects = section(launch, "kv-transfer-config").get("kv_connector")
    if sleeps and launch.runs("vllm>=0.8,<0.20.1"):
        feature = "sleep mode"
    elif connects and not (sleeps or launch.args.get("enable-cumem-allocator")) and launch.runs("vllm>=0.21"):
        feature = "a KV connector"
    else:
        return
    message = f"{feature} excludes expandable_segments:True in {ALLOCATOR}"
    yield error(message, "Unset it.", {f"env.{ALLOCATOR}": None})


@rule(
    "compilation-config",
    backends=("vllm",),
    versions="vllm>=0.10.2",
    source="vllm config/compilation.py, engine/arg_utils.py",
)
def compilation_config(launch: Launch) -> Iterator[Problem]:
    """The compilation config refuses retired fields, unknown graph modes, and sizes that a flag gives too."""
    config, key = section(launch, "compilation-config"), "engine.args.compilation-config"
    for field, (since, successor) in RETIRED_FIELDS.items():
        if field in config and launch.runs(f"vllm>={since}"):
            message = f"--compilation-config has no {field} from vLLM {since}"
            yield error(message, f"Drop it, or use {successor}.", {f"{key}.{field}": None})
    mode = config.get("cudagraph_mode")  # a known one has moved to engine.cudagraph_mode
    if isinstance(mode, str) and UNKNOWN not in mode:
        fix = f"Use one of {', '.join(get_args(GraphMode))}."
        yield error(f"there is no graph mode {mode!r}", fix, {f"{key}.cudagraph_mode": None})
    for flag in ("cudagraph-capture-sizes", "max-cudagraph-capture-size"):
        if flag in launch.args and config.get(flag.replace("-", "_")):
            message = f"--{flag} is also set in --compilation-config"
            yield error(message, "Keep one of them.", {f"engine.args.{flag}": None})


@rule("flag-needs", backends=("vllm",), source="vllm entrypoints/openai/cli_args.py, config.py")
def flag_needs(launch: Launch) -> Iterator[Problem]:
    """--enable-log-outputs needs --enable-log-requests. Up to 0.10.0, only media models take media limits."""
    args, shape = launch.args, launch.language
    logs_requests = args.get("enable-log-requests") or args.get("disable-log-requests") is False
    if args.get("enable-log-outputs") and not logs_requests and launch.runs("vllm>=0.11"):
        message = "--enable-log-outputs needs --enable-log-requests"
        yield error(message, "Add it.", {"engine.args.enable-log-requests": True})
    text_only = shape and shape.model_type in TEXT_ONLY and shape.architecture.endswith("ForCausalLM")
    if args.get("limit-mm-per-prompt") and text_only and launch.runs("vllm>=0.6.3,<0.10.1rc0"):
        message = "this release refuses --limit-mm-per-prompt for a model that reads only text"
        yield error(message, "Drop it.", {"engine.args.limit-mm-per-prompt": None})
