"""Which ways to save memory mix, in the diffusers worker."""

from collections.abc import Iterator

from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.core.platforms import CUDA, NPU
from launcher.facts.fields import section, word
from launcher.memory.diffusion import traits_of
from launcher.rules.base import Topic

NICKNAMES = {"float8": "fp8", "8bit": "int8", "4bit": "nf4", "int4": "nf4", "bitsandbytes": "nf4"}
FP8_KERNELS = 8.9  # the compute capability from which Triton converts FP8

rule = Topic(topic="diffusers", kind="own", backends=("diffusers",), source="launcher/workers/weights/")


def _quantizer(launch: Launch) -> str | None:
    """The library that the checkpoint's own transformer was quantised with."""
    if not (shape := launch.diffusion) or launch.spec.model.transformer:
        return None
    stated = word(section(shape.config, "quantization_config"), "quant_method")
    return stated or shape.quantizers.get(shape.denoisers[0])


def _without_tp(launch: Launch) -> Changes:
    return {"parallel.tp": 1, "parallel.ulysses": launch.parallel.ulysses * launch.parallel.tp}


@rule("offload-with-tp")
def offload_with_tp(launch: Launch) -> Iterator[Report]:
    """Sequential offload makes each layer wait for its weights, and under tp for the slowest rank's.

    The other ways to offload mix well with tp.
    """
    if launch.parallel.tp > 1 and launch.spec.engine.offload == "sequential" and launch.platform.has_devices:
        yield warning(
            f"with sequential offload, all {launch.parallel.tp} tp ranks wait for a copy before each layer",
            "Offload by blocks, which fetches the next one meanwhile.",
            {"engine.offload": "group"},
        )


@rule("quantization-method")
def quantization_method(launch: Launch) -> Iterator[Report]:
    """The worker quantises a transformer to fp8, int8 or nf4 as it loads. Ascend has only int8.

    Its chips cannot convert FP8, and bitsandbytes has no kernels for them.
    """
    method, methods = launch.spec.engine.quantization, traits_of(launch).quantizations
    none: Changes = {"engine.quantization": None}
    device = launch.hardware.device
    if method is None:
        return
    if method not in methods:
        meant = next((name for nickname, name in NICKNAMES.items() if nickname in method.lower()), None)
        meant = next((name for name in methods if name in method.lower()), meant)
        message = f"diffusers has no engine.quantization={method[:80]}"
        fix = f"Use one of: {', '.join(methods)}. A GGUF file goes in model.transformer."
        yield error(message, fix, {"engine.quantization": meant}, none)
    elif quantizer := _quantizer(launch):
        yield error(
            f"the checkpoint's transformer is already quantised, by {quantizer}", "Leave it out.", none
        )
    elif launch.platform is NPU and method != "int8":
        yield error(
            f"{method} weights cannot be used on Ascend", "Use int8.", {"engine.quantization": "int8"}
        )
    elif method == "fp8" and launch.spec.engine.compile and (device.capability or FP8_KERNELS) < FP8_KERNELS:
        message = f"torch.compile has no kernel that converts FP8 on {device.name}"
        yield warning(message, "Use int8, or do not compile.", {"engine.quantization": "int8"})


@rule("quantization-with-tp")
def quantization_with_tp(launch: Launch) -> Iterator[Report]:
    """tp slices plain, fp8 and int8 weights, but not those that are packed in groups.

    It also merges a LoRA into the weights, and quantising that sum would not give one process's picture.
    """
    tp, method, fix = launch.parallel.tp, launch.spec.engine.quantization, "Use Ulysses or ring in its place."
    others: list[Changes] = [_without_tp(launch), {"parallel.tp": 1}]
    if tp == 1:
        return
    if quantizer := _quantizer(launch):
        yield error(f"tp {tp} cannot split weights that {quantizer} has quantised", fix, *others)
    elif method and launch.spec.model.lora:
        yield error(f"tp {tp} cannot add a LoRA to quantised weights", fix, *others)
    elif method == "nf4":
        yield error(f"tp {tp} cannot split nf4 weights", f"{fix} fp8 and int8 can be split.", *others)


@rule(
    "quantized-checkpoint",
    kind="mirror",
    source="diffusers quantizers/bitsandbytes/bnb_quantizer.py",
    met_in="later",
)
def quantized_checkpoint(launch: Launch) -> Iterator[Report]:
    """diffusers loads a transformer that bitsandbytes has quantised only beside a GPU."""
    if _quantizer(launch) == "bitsandbytes" and launch.platform is not CUDA and not launch.spec.rehearse:
        yield error(
            f"a transformer that bitsandbytes has quantised cannot load on {launch.platform.name}",
            "Use the 16-bit checkpoint with engine.quantization=int8.",
        )
