"""Numbers that vLLM's parser takes, and with which it cannot serve."""

from collections.abc import Iterator
from math import inf

from launcher.config.aliases import KEY_OF_FLAG
from launcher.findings import Problem, error
from launcher.launch import Launch
from launcher.rules.base import rule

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


@rule("flag-range", backends=("vllm", "vllm-omni"), source="vllm config/{cache,parallel,model,scheduler}.py")
def flag_range(launch: Launch) -> Iterator[Problem]:
    """The number is outside what the setting can mean, such as a memory share given in per cent."""
    for flag, (least, most, meant) in RANGES.items():
        value = launch.args.get(flag)
        if isinstance(value, int | float) and not least <= value <= most and (flag, value) != FIT_TO_MEMORY:
            dropped = {f"engine.args.{flag}": None}
            per_cent = (
                [dropped | {KEY_OF_FLAG[flag]: value / 100}] if most == 1 and 10 <= value <= 100 else []
            )
            yield error(f"--{flag} is {value:g}, and must be {meant}", "Correct it.", *per_cent, dropped)
