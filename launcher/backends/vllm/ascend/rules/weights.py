"""Which quantised checkpoints vllm-ascend loads, on which chips, and with which flags."""

import re
from collections.abc import Iterator

from launcher.core.findings import Report, error, warning
from launcher.core.launch import Launch
from launcher.core.releases import first_in
from launcher.core.shape import Quantization
from launcher.core.tables import table
from launcher.rules.base import Topic

USE_MODELSLIM = "Use a W8A8 or W4A8 checkpoint made with ModelSlim, or the 16-bit one."
# The plugin turns these models' FP8 weights back into bfloat16 as it loads them.
WIDENED_ON_LOAD = ("minimax_m2",)

rule = Topic(topic="vllm-ascend: quantised weights", kind="mirror", backends=("vllm",), platforms=("npu",))


def _stored(launch: Launch) -> Quantization | None:
    """How the weights are quantised, unless ModelSlim's own description may overrule config.json."""
    shape = launch.language
    found = shape.quantization if shape else None
    if not shape or not found or found.method == "ascend" or launch.spec.engine.quantization == "ascend":
        return None
    widened = shape.model_type in WIDENED_ON_LOAD and launch.uses("vllm_ascend>=0.17.0rc1,<0.35.0rc1")
    return None if widened and found.method == "fp8" else found


def _method(launch: Launch) -> str | None:
    asked = launch.spec.engine.quantization
    found = _stored(launch)
    return (
        found.method if found else None if launch.language or asked in (None, "None") else str(asked).lower()
    )


def _accepts(launch: Launch, method: str) -> bool:
    versions = table("vllm_ascend/settings")["quantizations"].get(method)
    return versions is not None and launch.uses(versions)


@rule("ascend-quantization", met_in="config", source="vllm_ascend/platform.py")
def ascend_quantization(launch: Launch) -> Iterator[Report]:
    """vllm-ascend has kernels for ModelSlim checkpoints, and later for compressed-tensors and FP8.

    AWQ, GPTQ, bitsandbytes, GGUF, MXFP4 and NVFP4 checkpoints do not load.
    """
    if (method := _method(launch)) and "<" not in method and not _accepts(launch, method):
        later = table("vllm_ascend/settings")["quantizations"].get(method)
        yield (warning if launch.model.guessed else error)(
            f"vllm-ascend {launch.versions.known['vllm_ascend']} has no {method} quantisation"
            + (f", which came in {first_in(later)}" if later else ""),
            USE_MODELSLIM,
            *([{"engine.quantization": None}] if launch.spec.engine.quantization else []),
        )


@rule("ascend-fp8", met_in="later", source="vllm_ascend/quantization/configs/fp8_config.py")
def ascend_fp8(launch: Launch) -> Iterator[Report]:
    """Only the Ascend 950 multiplies in FP8.

    From 0.27.1 to 0.30, other chips widen a block-FP8 checkpoint to 16 bits, at twice the memory.
    """
    found = _stored(launch)
    if not found or not found.floating or not _accepts(launch, found.method):
        return
    chip, report = launch.hardware.device.name, warning if launch.model.guessed else error
    widens = found.method == "fp8" and launch.uses("vllm_ascend>=0.27.1rc1,<0.35.0rc1")
    if found.method == "fp8" and found.origin == "flag":
        message = "vllm-ascend loads FP8 checkpoints, and cannot quantise 16-bit weights while loading"
        yield error(message, "Leave the flag out.", {"engine.quantization": None})
    elif launch.hardware.device.lacks("fp8") and widens:
        yield warning(f"the {chip} has no FP8, so the weights are widened to twice their size", USE_MODELSLIM)
    elif launch.hardware.device.lacks("fp8"):
        yield report(
            f"the weights are FP{found.bits or 8}, which the {chip} cannot compute in", USE_MODELSLIM
        )


@rule(
    "ascend-weight-only",
    versions="vllm_ascend>=0.12.0rc1",
    source="vllm_ascend/quantization/compressed_tensors_config.py",
)
def ascend_weight_only(launch: Launch) -> Iterator[Report]:
    """Of compressed-tensors' weight-only schemes, vllm-ascend has W4A16 alone, and only for expert layers.

    A checkpoint whose attention or dense layers are 4-bit too, as most are, stops at the first of them.
    """
    found, shape = _stored(launch), launch.language
    if not (found and shape and found.method == "compressed-tensors" and found.bits):
        return
    if found.activation_bits or found.floating:
        return
    every_linear = "Linear" in str(found.config.get("config_groups"))
    spared = any(re.search("attn|attention", name) for name in found.ignored)
    if found.bits == 4 and shape.experts and (spared or not every_linear):
        return
    certain = not launch.model.guessed and (not shape.experts or "ignore" in found.config)
    yield (error if certain else warning)(
        f"this W{found.bits}A16 checkpoint quantises its attention and dense layers, "
        "and vllm-ascend has weight-only kernels only for 4-bit experts",
        USE_MODELSLIM,
    )
