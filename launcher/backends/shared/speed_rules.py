"""engine.cache and engine.compile on the engines that have flags of their own for them."""

from collections.abc import Iterator

from launcher.core.findings import Changes, Report, note
from launcher.core.launch import Launch
from launcher.core.platforms import CUDA
from launcher.rules.base import Topic
from launcher.rules.unused import ENGINE, dropped, given_keys

NO_CACHE: Changes = {"engine.cache": "none", "engine.cache_threshold": None}

rule = Topic(topic="unused settings", kind="own", backends=("vllm", "vllm-omni", "xdit"))


def _omni_cache(launch: Launch) -> Changes:
    engine = launch.spec.engine
    config = {
        "residual_diff_threshold": engine.cache_threshold,
        "enable_taylorseer": engine.cache == "taylorseer",
    }
    flags = {"cache-backend": "cache_dit", "cache-config": {key: one for key, one in config.items() if one}}
    return NO_CACHE | {f"engine.args.{flag}": value for flag, value in flags.items() if value}


@rule("speed-unused", source="vllm_omni/diffusion/data.py; xfuser/config/args.py")
def speed_unused(launch: Launch) -> Iterator[Report]:
    """engine.cache and engine.compile belong to the diffusers backend.

    vLLM-Omni caches steps with --cache-backend, and xDiT compiles with --use_torch_compile.
    On CUDA, vLLM and vLLM-Omni compile unless they are given --enforce-eager.
    """
    backend, pictures = launch.backend, launch.recipe.output == "image"
    ours: list[Changes] = [{"backend": "diffusers"}] if pictures else []
    if keys := given_keys(launch, "engine.cache", "engine.cache_threshold"):
        why, fix, own = f"{backend} does not cache steps", "Use backend=diffusers, or leave it out.", []
        if not pictures:
            why, fix = f"{launch.recipe.title} has no denoising steps", "Leave it out."
        elif backend.server:
            why, fix, own = f"{backend} has flags of its own", "Use those.", [_omni_cache(launch)]
        yield dropped(launch, keys, why, fix, *own, *ours, unless_swept=ENGINE)
    if not launch.spec.engine.compile:
        return
    if not backend.server:
        flag: Changes = {"engine.compile": False, "engine.args.use-torch-compile": True}
        why = f"{backend} has a flag of its own"
        yield dropped(launch, ["engine.compile"], why, "Use that.", flag, *ours, unless_swept=ENGINE)
    elif launch.platform is CUDA and not launch.args.get("enforce-eager"):
        yield note(f"engine.compile changes nothing, since {backend} compiles by default")
    else:
        why = f"{backend} decides that by its platform and --enforce-eager"
        yield dropped(launch, ["engine.compile"], why, "Leave it out.", unless_swept=ENGINE)
