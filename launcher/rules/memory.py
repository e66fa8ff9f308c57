"""Whether the launch fits. A refusal rests on lower bounds, a warning on the likely sizes."""

from collections.abc import Iterator
from math import floor

from launcher.findings import Changes, Problem, error, note, warning
from launcher.launch import Launch
from launcher.memory.remedies import remedies, shorter_context
from launcher.memory.result import Demand
from launcher.rules.base import rule

SLACK = 1.01  # the estimate is no more exact than this
CONTEXT_GIB = 0.25  # the least that CUDA takes for itself before vLLM looks at what is free
OFFLOAD = "Offload idle weights to the host, or divide them; Ulysses, ring and dp only copy them."


def _demands(launch: Launch) -> tuple[Demand, ...]:
    """None to judge where the sizes are unknown, or where a setting may change them."""
    hardware = launch.hardware
    if launch.parallel.auto or hardware.absent or not hardware.device.memory_gib:
        return ()
    if launch.args.get("data-parallel-size-local") == 0:  # only the API server runs here
        return ()
    memory = launch.memory
    return memory.demands if memory and not memory.unmodelled else ()


def _most_gib(launch: Launch, demand: Demand) -> float:
    device = launch.hardware.device
    return ((device.memory_gib or 0) + device.spare_gib) * demand.share


def _weights_overflow(launch: Launch, demand: Demand) -> bool:
    return demand.least_gib > _most_gib(launch, demand)


def _cache_overflows(launch: Launch, demand: Demand) -> bool:
    return demand.least_cache_gib > (demand.cache_limit_gib or _most_gib(launch, demand) - demand.least_gib)


def _room(launch: Launch, demand: Demand) -> str:
    device = launch.hardware.device
    whole = f"{'the host' if launch.platform == 'cpu' else device.name}'s {device.memory_gib:.1f} GiB"
    part = (device.memory_gib or 0) * demand.share
    return whole if demand.share == 1 else f"{part:.1f} GiB ({demand.share:g} of {whole})"


def _refusal(launch: Launch, message: str, fix: str, options: list[Changes]) -> Problem:
    """An error, unless it rests on a guess."""
    if launch.model.guessed:
        return warning(f"{message}, if the model has the assumed shape", fix, *options)
    if launch.written and launch.hardware.part_assumed:
        return warning(f"{message}, if that is the device", fix, *options)
    if launch.platform == "cpu" and launch.mode != "run" and not launch.spec.platform.memory_gib:
        return warning(f"{message}, if it runs on this machine", fix, *options)
    return error(message, fix, *options)


def _advice(launch: Launch) -> str:
    if launch.platform == "cpu":
        return "Use an accelerator, a host with more memory, or a smaller model."
    if launch.diffusion:
        return OFFLOAD
    return "Spread the model over more devices, or use a quantised checkpoint."


@rule("memory-weights", source="vllm v1/worker/gpu_worker.py; the model's config")
def memory_weights(launch: Launch) -> Iterator[Problem]:
    """The weights that stay on a device are larger than the memory that the engine may use there.

    The figure is a lower bound: whatever is not known counts as nothing. docs/memory.md has the method.
    """
    for demand in _demands(launch):
        if _weights_overflow(launch, demand):
            what = "weights and the fixed KV cache" if demand.cache_limit_gib else "weights"
            need = f"{demand.who} needs at least {demand.least_gib:.1f} GiB for {what}"
            message = f"{need}, more than {_room(launch, demand)}"
            yield _refusal(launch, message, _advice(launch), remedies(launch, demand))


@rule("memory-pipeline", backends=("vllm-omni", "xdit"), source="diffusers' model classes")
def memory_pipeline(launch: Launch) -> Iterator[Problem]:
    """FLUX.2, HunyuanVideo, Wan and Z-Image are known by name, and their weights must fit on a device.

    The check stands back where a setting may offload, shard or quantise them.
    """
    from launcher.memory.diffusion import named_pipeline_gib

    if launch.hardware.absent or not launch.hardware.device.memory_gib or launch.spec.rehearse:
        return
    least = named_pipeline_gib(launch)
    if not least or launch.memory or (launch.diffusion and launch.diffusion.quantized):
        return
    demand = Demand(least, least)
    if _weights_overflow(launch, demand):
        message = (
            f"{demand.who} needs at least {least:.1f} GiB for weights, more than {_room(launch, demand)}"
        )
        yield _refusal(launch, message, OFFLOAD, [])


@rule("memory-context", backends=("vllm", "vllm-omni"), source="vllm v1/core/kv_cache_utils.py")
def memory_context(launch: Launch) -> Iterator[Problem]:
    """vLLM stops after loading when its KV cache cannot hold one request of the longest allowed length.

    Without --max-model-len, that length is the model's own. tp divides the cache only up to the number
    of key-value heads, and not at all for MLA; dcp and pp divide it further.
    """
    for demand in _demands(launch):
        if _cache_overflows(launch, demand) and not _weights_overflow(launch, demand):
            left = max(0, (launch.hardware.device.memory_gib or 0) * demand.share - demand.least_gib)
            room = (
                f"the cache is fixed at {demand.cache_limit_gib:.3g} GiB"
                if demand.cache_limit_gib
                else f"the weights leave at most {left:.1f} GiB of {_room(launch, demand)}"
            )
            message = (
                f"a context of {demand.context:,} tokens needs {demand.least_cache_gib:.3g} GiB of KV cache "
                f"on {demand.who}, and {room}"
            )
            fix = f"Shorten the context (about {demand.longest_context:,} tokens fit), or use more devices."
            yield _refusal(
                launch, message, fix if demand.longest_context else _advice(launch), remedies(launch, demand)
            )


@rule("memory-tight", source="vllm v1/worker/gpu_worker.py; the model's config")
def memory_tight(launch: Launch) -> Iterator[Problem]:
    """The weights may fit, but with activations and buffers the estimate is above what the engine may use.

    It also warns where the device's name stands for two sizes, and only the larger can hold the launch.
    """
    device = launch.hardware.device
    for demand in _demands(launch):
        if _weights_overflow(launch, demand) or _cache_overflows(launch, demand):
            continue
        least = demand.least_gib + (0 if demand.cache_limit_gib else demand.least_cache_gib)
        if demand.likely_gib > (device.memory_gib or 0) * demand.share * SLACK:
            yield warning(
                f"{demand.who} needs an estimated {demand.likely_gib:.1f} GiB, "
                f"more than {_room(launch, demand)}",
                "Shorten the context, or use more devices." if demand.longest_context else _advice(launch),
                *remedies(launch, demand),
            )
        elif device.smaller_gib and least > device.smaller_gib * demand.share:
            yield warning(
                f"{demand.who} needs at least {least:.1f} GiB, so it fails on the {device.smaller_gib:g} GiB "
                f"{device.name} and runs only on the {device.memory_gib:g} GiB one",
                "Add the size to platform.device, or set platform.memory_gib.",
            )
        elif demand.cache_limit_gib and (shorter := shorter_context(demand, "engine.max_model_len")):
            yield warning(
                f"the KV cache of {demand.cache_limit_gib:.3g} GiB holds an estimated "
                f"{demand.longest_context:,} tokens, fewer than the context of {demand.context:,}",
                "Shorten the context, or enlarge the cache.",
                *shorter,
            )


@rule(
    "memory-fraction",
    backends=("vllm",),
    platforms=("cuda",),
    versions="vllm>=0.9.2,<0.31",
    source="vllm v1/worker/utils.py",
)
def memory_fraction(launch: Launch) -> Iterator[Problem]:
    """vLLM stops unless its memory fraction of the device is free, and CUDA itself always takes a little."""
    fraction, device = launch.spec.engine.memory_fraction, launch.hardware.device
    if not fraction or not device.memory_gib or (1 - fraction) * device.memory_gib >= CONTEXT_GIB:
        return
    if launch.spec.env.get("VLLM_USE_V1") == "0" and launch.runs("vllm<0.11"):
        return
    # Before 0.11 some models fall back to the V0 engine, which has no such check.
    certain = fraction == 1 and launch.runs("vllm>=0.11") and not device.shared
    yield (error if certain else warning)(
        f"a memory fraction of {fraction:g} must be free at the start, and CUDA itself takes some",
        "Lower the fraction.",
        {"engine.memory_fraction": 0.95},
    )


@rule("memory-in-use", source="vllm v1/worker/utils.py")
def memory_in_use(launch: Launch) -> Iterator[Problem]:
    """Other processes hold memory on a device that the launch takes.

    vLLM stops when less than its memory fraction is free. It is a warning because they may end in time.
    """
    hardware = launch.hardware
    count = max(1, launch.devices_needed // hardware.nodes)
    memory = launch.memory if hardware.free_gib and not launch.parallel.auto else None
    if memory is None or not memory.capacity_gib or memory.total_gib > memory.capacity_gib:
        return
    claimed = (memory.budget_gib or 0) if memory.budget_gib != memory.capacity_gib else 0
    needed = max(memory.total_gib, claimed)
    free = dict(zip(hardware.ids, hardware.free_gib, strict=True))
    short = [name for name in hardware.ids[:count] if free[name] + CONTEXT_GIB < needed]
    if short:
        least = min(free[name] for name in short)
        fraction = floor((least - 1) / memory.capacity_gib * 100) / 100
        lower = launch.backend == "vllm" and fraction * memory.capacity_gib > memory.total_gib
        yield warning(
            f"device {', '.join(short)} has only {least:.1f} GiB free, "
            f"and the launch takes about {needed:.1f} GiB",
            "End the other processes, or choose other devices with the visible-devices variable.",
            *([{"engine.memory_fraction": fraction}] if lower else []),
        )


@rule("memory-unchecked")
def memory_unchecked(launch: Launch) -> Iterator[Problem]:
    """The memory check needs the model's sizes, and stands back where a setting may save memory."""
    memory = launch.memory
    if memory is None and (launch.language or launch.diffusion):
        yield note("memory was not checked: the size of the model or of its stages is not known")
    elif memory and memory.unmodelled and not launch.spec.rehearse:
        over = memory.budget_gib and memory.total_gib > memory.budget_gib
        yield note(
            f"memory was not checked: the estimate does not allow for {', '.join(memory.unmodelled)}"
            + (f", without which {memory.total_gib:.1f} GiB would not fit" if over else "")
        )
