"""A rank's slice of a quantised layer must hold whole blocks or groups, since each has one scale."""

import re
from collections.abc import Iterator
from math import gcd

from launcher.backends.vllm.rules.shards import lower_tp
from launcher.backends.vllm.settings import capability, expert_ranks
from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.core.shape import LanguageShape, Quantization
from launcher.facts.fields import section
from launcher.rules.base import Topic

FINEST_UNIT = 32
MARLIN_TILE = 64
TOWERS = re.compile(r"visual|vision|audio|mtp")
WHOLE_LAYER = r"layers\.[^.]*\.?\*?\$?$"
# A name among the checkpoint's ignored modules that may leave this part in 16 bits.
LEFT_OUT = {
    "feed-forward layer": re.compile(rf"down|mlp\W*$|mlp\W+\(|{WHOLE_LAYER}"),
    "attention output": re.compile(r"o_proj|(self_attn|attention)\W*$"),
    "shared expert": re.compile(r"shared_experts?(?!s?_gate)"),
    "expert": re.compile(r"(?<!shared_)experts"),
}

rule = Topic(topic="vLLM: splitting the model", kind="mirror", backends=("vllm",), platforms=("cuda",))


def _unit(found: Quantization) -> tuple[int, str] | None:
    """The width that shares a scale, and its name."""
    if found.block and found.method in ("fp8", "compressed-tensors"):
        return found.block[1], "fp8 blocks"
    if found.group and not found.floating and found.method in ("awq", "gptq", "compressed-tensors"):
        return found.group, f"{found.method} groups"
    return None


def _is_quantised(found: Quantization, part: str) -> bool:
    names = [*found.ignored, *map(str, section(found.config, "dynamic"))]
    return not any(LEFT_OUT[part].search(name) for name in names if not TOWERS.search(name))


def _misfit(part: str, width: int, ranks: int, unit: tuple[int, str]) -> str:
    return (
        f"each of {ranks} ranks gets {width} / {ranks} = {width / ranks:g} columns of every {part}, "
        f"which is not a whole number of {unit[0]}-wide {unit[1]}"
    )


def _dense_widths(launch: Launch, shape: LanguageShape) -> dict[str, int | None]:
    """The layers that tp slices whatever ep is."""
    widths = {"feed-forward layer": shape.width}
    if shape.heads and shape.head_dim and not (shape.mla or shape.hybrid):
        widths["attention output"] = shape.heads * shape.head_dim
    if shape.experts and launch.parallel.dp == 1:  # with dp, each rank may hold a whole one
        widths["shared expert"] = shape.experts.shared_width
    return widths


@rule(
    "quantized-shard",
    source="vllm model_executor/layers/quantization/: utils/fp8_utils.py, awq.py, compressed_tensors/",
)
def quantized_shard(launch: Launch) -> Iterator[Report]:
    """tp slices each dense layer, and a slice must be a whole number of the checkpoint's blocks or groups.

    vLLM finds this only while it builds the layers in its workers.
    """
    shape, tp = launch.language, launch.parallel.tp
    if tp == 1 or not (shape and shape.quantization and (unit := _unit(shape.quantization))):
        return
    for part, width in _dense_widths(launch, shape).items():
        if (
            width
            and width % unit[0] == 0
            and width % (tp * unit[0])
            and _is_quantised(shape.quantization, part)
        ):
            # Later classes, and many 4-bit checkpoints, keep the shared expert whole or in 16 bits.
            spared = part == "shared expert" and (launch.uses("vllm>=0.24") or not shape.quantization.block)
            report = warning if spared else error
            fix = "Lower tp, and give the other devices to pp."
            yield report(_misfit(part, width, tp, unit), fix, *lower_tp(launch))
            return


@rule(
    "quantized-expert-shard",
    source="vllm model_executor/layers/quantization/: fp8.py, moe_wna16.py, compressed_tensors/",
)
def quantized_expert_shard(launch: Launch) -> Iterator[Report]:
    """Without ep, each expert is sliced over tp x dp x pcp ranks. A slice must hold whole blocks or groups.

    From 0.29, fp8 blocks are subdivided down to 32 columns. AWQ and GPTQ groups are too, though before 0.13
    their 4-bit fallback kernel then fails on the first request ("size_k must divisible by BLOCK_SIZE_K").
    """
    shape, ranks = launch.language, expert_ranks(launch)
    if launch.parallel.ep or not (shape and shape.experts and shape.quantization):
        return
    found, width = shape.quantization, shape.experts.width
    if not (unit := _unit(found)) or width % unit[0] or not width % (ranks * unit[0]):
        return
    divisible = width % ranks == 0 and gcd(width // ranks, unit[0]) >= FINEST_UNIT
    if not _is_quantised(found, "expert") or (found.block and divisible and launch.uses("vllm>=0.29")):
        return
    strict = found.method == "compressed-tensors" and launch.uses("vllm>=0.24")
    # Later releases pad some kernels' slices.
    fixed_tiles = found.method in ("awq", "gptq") and found.bits == 4 and launch.uses("vllm>=0.8.5,<0.13")
    certain = found.block or strict or fixed_tiles or (not divisible and launch.uses("vllm<0.24"))
    whole_experts: list[Changes] = [{"parallel.ep": True}] if launch.uses("vllm>=0.8") else []
    yield (error if certain else warning)(
        _misfit("expert", width, ranks, unit),
        "Keep the experts whole with ep, or lower tp.",
        *whole_experts,
        *lower_tp(launch),
    )


@rule(
    "fp8-marlin-tile",
    met_in="later",
    versions="vllm>=0.5.3,<0.24",
    source="https://github.com/vllm-project/vllm/pull/45295",
)
def fp8_marlin_tile(launch: Launch) -> Iterator[Report]:
    """Chips below compute capability 8.9 run FP8 weights through Marlin, which works in tiles of 64.

    Before 0.24 it does not pad a rank's slice: "size_n is not divisible by tile_n_size".
    """
    shape, parallel = launch.language, launch.parallel
    if not (shape and (found := shape.quantization)) or (capability(launch) or 99) >= 8.9:
        return
    if not (found.floating and found.bits == 8 and found.method in ("fp8", "compressed-tensors")):
        return
    slices = {"feed-forward layer": (shape.width, parallel.tp)}
    if shape.experts and not parallel.ep:
        slices["expert"] = (shape.experts.width, expert_ranks(launch))
    for part, (width, ranks) in slices.items():
        if width and width % (ranks * MARLIN_TILE) and not found.block and _is_quantised(found, part):
            yield error(
                _misfit(part, width, ranks, (MARLIN_TILE, "Marlin tiles")),
                "Lower tp and give the other devices to pp, or use vLLM 0.24 or later.",
                *lower_tp(launch),
            )
            return
