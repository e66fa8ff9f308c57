"""What step caching and compiling need on the diffusers backend."""

import re
import shutil
import sys
from collections.abc import Iterator

from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.core.platforms import CPU, CUDA, NPU
from launcher.core.tables import table
from launcher.recipes.pictures import class_of, steps_of
from launcher.rules.base import Topic
from launcher.rules.unused import dropped

WARMUP_STEPS = 4  # as in workers/speed/caching.py
NO_CACHE: Changes = {"engine.cache": "none", "engine.cache_threshold": None}
NO_COMPILE: Changes = {"engine.compile": False}
BETWEEN_BLOCKS = (
    "treats the blocks one by one, where cache-dit runs them as one, so the picture would be wrong"
)
# Pipelines whose names an adapter takes, though it cannot run them.
MISMATCHED = {
    r"(Flux|StableDiffusion3|Sana)ControlNet|Cosmos2_5_Transfer|ConsisID|Flux2KleinKV": (
        f"it {BETWEEN_BLOCKS}"
    ),
    r"AnyFlowFAR": "it denoises chunk by chunk, and the cache would mix them",
    r"LTX2|Cosmos3|ZImageControlNet": "cache-dit 1.5's adapter lacks arguments that diffusers 0.43 passes",
}
TRITON_CAPABILITY = 7.0

rule = Topic(topic="diffusers", kind="own", backends=("diffusers",))


def why_not_cached(pipeline: str, transformer: str | None) -> str | None:
    adapters = table("diffusers/cache_adapters")
    taken = next((models for start, models in adapters.items() if pipeline.startswith(start)), None)
    if taken is None:
        return "cache-dit has no adapter for it"
    if transformer and transformer not in taken:
        return f"cache-dit has no adapter for its {transformer}"
    return next((why for start, why in MISMATCHED.items() if re.match(start, pipeline)), None)


@rule("cache-unsupported", source="conf/tables/diffusers/cache_adapters.yaml")
def cache_unsupported(launch: Launch) -> Iterator[Report]:
    """Step caching needs one of cache-dit's adapters, which know where a transformer keeps its blocks.

    No UNet has one. An adapter runs the blocks as one, so it cannot serve a call that acts between them.
    """
    if launch.spec.engine.cache == "none" or not (pipeline := class_of(launch.spec)):
        return
    if why := why_not_cached(pipeline, launch.diffusion.model_class if launch.diffusion else None):
        yield error(f"the steps of {pipeline} cannot be cached: {why}", "Leave engine.cache out.", NO_CACHE)
    elif launch.args.get("skip-guidance-layers"):
        without: Changes = {"engine.args.skip-guidance-layers": None}
        yield error(f"skip-guidance-layers {BETWEEN_BLOCKS}", "Use one or the other.", NO_CACHE, without)


@rule("cache-idle", source="launcher/workers/speed/caching.py")
def cache_idle(launch: Launch) -> Iterator[Report]:
    """A threshold needs a cache, and a cache needs more steps than the first 4, which it never skips."""
    spec = launch.spec
    if spec.engine.cache == "none":
        if spec.engine.cache_threshold is not None:
            yield dropped(
                launch,
                ["engine.cache_threshold"],
                "no steps are cached",
                "Add engine.cache=dbcache, or leave it out.",
                unless_swept=("engine.cache",),
            )
    elif spec.workload != "serve" and not spec.prompt_file and steps_of(spec) <= WARMUP_STEPS:
        yield warning(
            f"engine.cache never skips the first {WARMUP_STEPS} steps, and there are {steps_of(spec)}",
            "Leave it out, or take more steps.",
            NO_CACHE,
        )


@rule("compile-unsupported", source="torch/_inductor/scheduler.py; torch_npu/_inductor; accelerate/hooks.py")
def compile_unsupported(launch: Launch) -> Iterator[Report]:
    """torch.compile writes Triton kernels, which need an NVIDIA card from Volta on, or Triton-Ascend.

    Sequential offload moves weights before every layer, which leaves nothing to fuse.
    """
    engine, device = launch.spec.engine, launch.hardware.device
    if not engine.compile:
        return
    if engine.offload == "sequential" and launch.platform.has_devices:
        yield error(
            "engine.offload=sequential interrupts a block at every layer, which leaves nothing to compile",
            "Offload whole blocks, or leave engine.compile out.",
            {"engine.offload": "group"},
            NO_COMPILE,
        )
    if launch.platform is CUDA and (device.capability or TRITON_CAPABILITY) < TRITON_CAPABILITY:
        message = f"engine.compile needs a Volta card or later, which {device.name} is not"
        yield error(message, "Leave it out.", NO_COMPILE)
    elif launch.platform is NPU and "310" in device.name:
        yield error(
            f"engine.compile needs Triton-Ascend, which has no {device.name}", "Leave it out.", NO_COMPILE
        )
    elif launch.platform is NPU:
        yield warning(
            "on Ascend, engine.compile needs triton-ascend, and is young: vLLM-Omni leaves it off there",
            "Try it with --rehearse first, or leave it out.",
            NO_COMPILE,
        )


@rule("compiler-missing", source="torch/_inductor/config.py; triton/runtime/build.py")
def compiler_missing(launch: Launch) -> Iterator[Report]:
    """torch.compile calls a C++ compiler on cpu. On a card, Triton builds its launchers with a C compiler."""
    spec = launch.spec
    if not (spec.engine.compile and spec.is_local and spec.inherits_env) or launch.pasted:
        return
    if launch.platform is CPU:
        variable, usual = "CXX", ["clang++" if sys.platform == "darwin" else "g++"]
    elif launch.platform is CUDA and launch.hardware.detected:
        variable, usual = "CC", ["gcc", "clang"]
    else:
        return
    names = [named] if (named := launch.variable(variable)) else usual
    if not any(shutil.which(name, path=launch.variable("PATH")) for name in names):
        yield error(
            f"engine.compile needs {' or '.join(names)}, which is not on the PATH",
            f"Install it, name another in {variable}, or leave engine.compile out.",
            NO_COMPILE,
        )
