"""The compilation config, and the sizes of the graphs to capture."""

from collections.abc import Iterator
from typing import get_args

from launcher.backends.vllm.settings import graph_mode, number, section
from launcher.backends.vllm.spellings import given_twice
from launcher.core.command import UNKNOWN
from launcher.core.findings import Report, error
from launcher.core.launch import Launch
from launcher.core.releases import first_in
from launcher.core.spec import GraphMode
from launcher.rules.base import Topic

# The releases that refuse each field, and the field that has taken its place.
RETIRED_FIELDS = {
    "use_cudagraph": ("vllm>=0.13", "cudagraph_mode"),
    "full_cuda_graph": ("vllm>=0.13", "cudagraph_mode"),
    "use_inductor": ("vllm>=0.13", "backend"),
    "level": ("vllm>=0.18", "mode"),
}
LARGEST_GRAPH = "max-cudagraph-capture-size"

rule = Topic(topic="vLLM: graphs", kind="mirror", backends=("vllm",))


@rule("compilation-config", versions="vllm>=0.10.2", source="vllm config/compilation.py, engine/arg_utils.py")
def compilation_config(launch: Launch) -> Iterator[Report]:
    """The compilation config refuses retired fields, malformed values, and sizes that a flag gives too."""
    config, key = section(launch, "compilation-config"), "engine.args.compilation-config"
    for field, (versions, successor) in RETIRED_FIELDS.items():
        if field in config and launch.uses(versions):
            message = f"--compilation-config has no {field} from vLLM {first_in(versions)}"
            yield error(message, f"Drop it, or use {successor}.", {f"{key}.{field}": None})
    mode = config.get("cudagraph_mode")  # a known one has moved to engine.cudagraph_mode
    if isinstance(mode, str) and UNKNOWN not in mode:
        fix = f"Use one of {', '.join(get_args(GraphMode))}."
        yield error(f"there is no graph mode {mode!r}", fix, {f"{key}.cudagraph_mode": None})
    ops = config.get("custom_ops")
    for op in ops if isinstance(ops, list) and launch.uses("vllm>=0.11") else ():
        if isinstance(op, str) and op not in ("all", "none") and not op.startswith(("+", "-", UNKNOWN)):
            yield error(
                f"the custom op {op[:80]!r} has no sign", "Put + or - before it.", {f"{key}.custom_ops": None}
            )
    for flag in given_twice(launch.args, "cudagraph-capture-sizes", "max-cudagraph-capture-size"):
        message = f"--{flag} is also set in --compilation-config"
        yield error(message, "Keep one of them.", {f"engine.args.{flag}": None})


@rule("graph-capture-sizes", platforms=("cuda",), versions="vllm>=0.11.1", source="vllm config/vllm.py")
def graph_capture_sizes(launch: Launch) -> Iterator[Report]:
    """Where both the graphs' sizes and their largest size are given, the largest must be in the list."""
    sizes, largest = launch.settings.get("cudagraph-capture-sizes"), number(launch, LARGEST_GRAPH)
    if not largest or not isinstance(sizes, list) or graph_mode(launch) == "NONE":
        return
    if all(str(size).isdecimal() for size in sizes) and str(largest) not in map(str, sizes):
        message = f"the largest graph size, {largest}, is not among the sizes to capture"
        yield error(message, "Give only the list.", {f"engine.args.{LARGEST_GRAPH}": None})
