"""Values that vLLM cannot serve with, though its flag tables allow them."""

from collections.abc import Iterator
from math import inf

from launcher.config.aliases import KEY_OF_FLAG, key_variables
from launcher.core.findings import Report, error
from launcher.core.launch import Launch
from launcher.core.secrets import KEY_VARIABLE
from launcher.rules.base import Topic

# For each flag: the least, the most, and what is meant in words.
RANGES = {
    "gpu-memory-utilization": (1e-9, 1, "a fraction above 0 and at most 1"),
    "port": (0, 65535, "at most 65535"),
    "tensor-parallel-size": (1, inf, "at least 1"),
    "pipeline-parallel-size": (1, inf, "at least 1"),
    "max-model-len": (1, inf, "at least 1"),
    "max-num-seqs": (1, inf, "at least 1"),
}
FIT_TO_MEMORY = ("max-model-len", -1)

rule = Topic(topic="flags", kind="own", backends=("vllm", "vllm-omni"))


@rule("flag-range", source="vllm config/{cache,parallel,model,scheduler}.py")
def flag_range(launch: Launch) -> Iterator[Report]:
    """The number is outside what the setting can mean, such as a memory share given in per cent."""
    for flag, (least, most, meant) in RANGES.items():
        value = launch.args.get(flag)
        if isinstance(value, int | float) and not least <= value <= most and (flag, value) != FIT_TO_MEMORY:
            dropped = {f"engine.args.{flag}": None}
            per_cent = (
                [dropped | {KEY_OF_FLAG[flag]: value / 100}] if most == 1 and 10 <= value <= 100 else []
            )
            yield error(f"--{flag} is {value:g}, and must be {meant}", "Correct it.", *per_cent, dropped)


@rule("several-keys", versions="vllm<0.10.1")
def several_keys(launch: Launch) -> Iterator[Report]:
    """--api-key takes several keys from vLLM 0.10.1 on. Before, the parser stops at the second."""
    names = key_variables(KEY_VARIABLE, launch.spec.env)
    if len(names) > 1 and not launch.pasted:
        yield error(
            f"vLLM {launch.versions.known['vllm']} takes one API key, and the launch has {len(names)}",
            "Keep one.",
            {f"env.{name}": None for name in names[1:]},
        )
