"""What the backends with a worker of our own have in common."""

from collections.abc import Callable, Iterator
from functools import partial

from launcher.backends.shared.torchrun import with_requests, worker_plan
from launcher.core.backend import Backend
from launcher.core.findings import Report, error, note, warning
from launcher.core.launch import Launch
from launcher.core.spec import RunSpec
from launcher.memory.diffusion import diffusion_memory, diffusion_remedies, host_weights, traits_of
from launcher.recipes.pictures import class_of, makes_video
from launcher.rules.unused import ENGINE, dropped, given_keys, is_typed

LANGUAGE_ENGINE = ["engine.cudagraph_mode", "engine.max_model_len", "engine.memory_fraction"]
QUANTIZERS = ("bitsandbytes", "torchao", "sdnq")  # each method is a package of its name
VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".webm", ".avi")
# In diffusers 0.43, these pipelines call ftfy on every prompt without checking that it is installed.
USES_FTFY = (
    "ChronoEdit",
    "Helios",
    "LucyEdit",
    "SkyReelsV2",
    "WanAnimate",
    "WanImageTo",
    "WanVACE",
    "WanVideoTo",
)
WORKER_DTYPES = ("bfloat16", "float16", "float32")
DTYPE_NICKNAMES = {"bf16": "bfloat16", "fp16": "float16", "half": "float16", "fp32": "float32"}


def unused_settings(launch: Launch) -> Iterator[Report]:
    backend, dtype = launch.backend, launch.spec.engine.dtype
    unused = LANGUAGE_ENGINE + ["engine.quantization"] * (not traits_of(launch).quantizations)
    if keys := given_keys(launch, *unused):
        yield dropped(launch, keys, f"{backend} has no such setting", "Leave it out.", unless_swept=ENGINE)
    if dtype not in (None, *WORKER_DTYPES):
        yield error(
            f"{backend} has no engine.dtype={dtype}",
            f"Use one of: {', '.join(WORKER_DTYPES)}.",
            {"engine.dtype": DTYPE_NICKNAMES.get(str(dtype).lower())},
        )
    if not launch.platform.has_devices and given_keys(launch, "engine.offload"):
        yield note("engine.offload saves nothing on cpu, where the weights are on the host anyway")
    keys = [key for key in given_keys(launch, "serve.host", "serve.port") if is_typed(launch, key)]
    if keys and launch.spec.workload == "generate" and not launch.varied & {*ENGINE}:
        yield warning(
            f"workload=generate is a batch job, so nothing listens on {keys[0]}", "Add workload=serve."
        )


def optional_packages(launch: Launch) -> Iterator[tuple[str, str]]:
    spec, model = launch.spec, launch.spec.model
    if spec.engine.offload != "none" or launch.versions.installed:  # else it would be a note on every launch
        yield "accelerate", "the worker"
    if model.lora:
        yield "peft", "model.lora"
    if any(str(file).lower().endswith(".gguf") for file in (model.transformer, model.transformer_2)):
        yield "gguf", "a GGUF file"
    if spec.engine.quantization == "nf4":
        yield "bitsandbytes", "engine.quantization=nf4"
    stored = launch.diffusion.quantizers if launch.diffusion and not spec.rehearse else {}
    methods = {one for name, one in stored.items() if not (model.transformer and name == "transformer")}
    yield from ((method, "the checkpoint's quantisation") for method in QUANTIZERS if method in methods)
    if (class_of(spec) or "").startswith(USES_FTFY):
        yield "ftfy", str(class_of(spec))
    if makes_video(spec) and spec.image.format in (None, "mp4"):
        yield "av", "a video in mp4"
    elif any(path.lower().endswith(VIDEO_SUFFIXES) for path in spec.media):
        yield "av", "a video in --media"


def worker_backend(name: str, script: str, packages: Callable[[RunSpec], tuple[str, ...]]) -> Backend:
    return Backend(
        name=name,
        packages=packages,
        plan=partial(worker_plan, script=script),
        has_worker=True,
        with_requests=with_requests,
        unused_settings=unused_settings,
        optional_packages=optional_packages,
        memory=diffusion_memory,
        host_memory=host_weights,
        remedies=lambda launch, demand: diffusion_remedies(launch),
    )
