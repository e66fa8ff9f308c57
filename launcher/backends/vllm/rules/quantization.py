"""Quantisation methods, against the chip and the checkpoint."""

import re
from collections.abc import Iterator

from launcher.backends.vllm.settings import (
    capability,
)
from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.core.shape import Quantization
from launcher.rules.base import Topic

# The least compute capability for each kind of checkpoint, by release.
LEAST_CAPABILITY = {
    "awq": (("vllm>=0.5", 7.5),),
    "bitsandbytes": (("vllm>=0.5", 7.0),),
    "fbgemm_fp8": (("vllm>=0.5", 8.0),),
    "fp8": (("vllm<0.5.1", 8.9), ("vllm<0.14", 8.0), ("vllm>=0.14", 7.5)),
    "block-FP8": (("vllm<0.9", 8.9), ("vllm<0.14", 8.0), ("vllm>=0.14", 7.5)),
    "FP8 expert": (("vllm<0.9", 8.9), ("vllm<0.14", 8.0), ("vllm>=0.14", 7.5)),
    "modelopt": (("vllm<0.27", 8.9), ("vllm>=0.27", 8.0)),
    "modelopt_fp4": (("vllm<0.9", 10.0), ("vllm<0.14", 8.0), ("vllm>=0.14", 7.5)),
    "mxfp4": (("vllm>=0.5", 8.0),),
    "compressed-tensors": (("vllm>=0.5", 7.5),),
    "compressed-tensors weight-only": (("vllm<0.12", 8.0), ("vllm>=0.12", 7.5)),
    "compressed-tensors FP8": (("vllm<0.16", 8.0), ("vllm>=0.16", 7.5)),
}
# Names of different families never stand for each other. vLLM may put another in place of any other name.
FAMILY = re.compile(r"(?:auto_)?(awq|gptq)(?:_marlin)?|(fp8|compressed-tensors|bitsandbytes|gguf)")
QUANTISED_NAME = re.compile(r"awq|gptq|int[348]|[348]-?bit|quant|w[48]a", re.I)
NO_FLAG: Changes = {"engine.quantization": None}

rule = Topic(topic="vLLM: dtypes and quantisation", kind="mirror", backends=("vllm",))


def _kind(quantization: Quantization, experts: bool) -> str:
    method = quantization.method
    if quantization.floating and quantization.bits == 8 and method in ("fp8", "compressed-tensors"):
        if quantization.block or (experts and method == "fp8"):
            return "block-FP8" if quantization.block else "FP8 expert"
        return "fp8" if method == "fp8" else f"{method} FP8"
    if method == "modelopt" and quantization.bits != 8:
        return "mixed modelopt"
    weight_only = method == "compressed-tensors" and quantization.bits and not quantization.activation_bits
    return f"{method} weight-only" if weight_only and not quantization.floating else method


@rule(
    "quantization-chip",
    platforms=("cuda",),
    source="get_min_capability in vllm model_executor/layers/quantization/",
)
def quantization_chip(launch: Launch) -> Iterator[Report]:
    """Each quantisation method has kernels from some compute capability on. Later releases reach lower."""
    shape, chip = launch.language, capability(launch)
    if not (shape and shape.quantization and chip) or launch.spec.engine.quantization == "moe_wna16":
        return
    found, device = shape.quantization, launch.hardware.device.name
    kind = _kind(found, shape.experts is not None)
    least = next((least for span, least in LEAST_CAPABILITY.get(kind, ()) if launch.uses(span)), 0)
    if chip < least:
        yield error(
            f"{kind} weights need compute capability {least} in this release, and {device} has {chip}",
            "Use a checkpoint in another format, such as GPTQ, or a later release.",
            *([NO_FLAG] if found.origin == "flag" else []),
        )
    elif chip >= 10 and found.activation_bits == 8 and not found.floating and launch.uses("vllm<0.20"):
        yield warning(f"vLLM's CUTLASS kernels have no int8 W8A8 for {device}", "Use an FP8 checkpoint.")


def _family(method: str | None) -> str | None:
    found = FAMILY.fullmatch(method or "")
    return found and (found[1] or found[2])


@rule(
    "quantization-mismatch",
    platforms=("cuda", "cpu"),
    source="vllm config/model.py, _verify_quantization; model_executor/model_loader/weight_utils.py",
)
def quantization_mismatch(launch: Launch) -> Iterator[Report]:
    """--quantization names the checkpoint's format, and converts nothing to AWQ or GPTQ.

    vLLM reads the format from the checkpoint, so the flag is seldom needed.
    """
    found, named = launch.language and launch.language.quantization, launch.spec.engine.quantization
    if not (found and _family(named)) or launch.model.guessed:
        return
    if found.origin == "config" and _family(found.method) not in (None, _family(named)):
        yield error(f"the checkpoint is {found.method}, not {named}", "Drop the flag.", NO_FLAG)
    # Early checkpoints keep their settings in a file of their own, and say so in their names.
    elif found.origin == "flag" and _family(named) in ("awq", "gptq"):
        report = warning if QUANTISED_NAME.search(launch.spec.model.path or "awq") else error
        yield report(
            f"the model's config has no {named} settings, and vLLM cannot make them while loading",
            f"Use a checkpoint in {named}, or drop the flag.",
            NO_FLAG,
        )


@rule("bitsandbytes", source="vllm model_executor/model_loader/bitsandbytes_loader.py")
def bitsandbytes(launch: Launch) -> Iterator[Report]:
    """A checkpoint that is already in bitsandbytes cannot be split by tp.

    Before 0.8.4 it is not recognised without --quantization bitsandbytes, which before 0.8.2 goes together
    with --load-format bitsandbytes.
    """
    found, parallel = launch.language and launch.language.quantization, launch.parallel
    stored = found and found.method == "bitsandbytes" and found.origin == "config"
    if stored and parallel.tp > 1 and launch.uses("vllm<0.28"):
        yield error(
            f"a bitsandbytes checkpoint cannot be split by tp {parallel.tp}",
            "Give the devices to pp.",
            {"parallel.tp": 1, "parallel.pp": parallel.pp * parallel.tp},
        )
    named = launch.spec.engine.quantization == "bitsandbytes"
    loader = launch.args.get("load-format") == "bitsandbytes"
    unpaired = named != loader and launch.uses("vllm<0.8.2")
    if unpaired or (stored and not (named or loader) and launch.uses("vllm<0.8.4")):
        yield error(
            "this release loads bitsandbytes only when the method and its loader are named",
            "Name both.",
            {"engine.quantization": "bitsandbytes", "engine.args.load-format": "bitsandbytes"},
        )
