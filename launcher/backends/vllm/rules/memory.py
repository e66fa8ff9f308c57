"""The KV cache's blocks, and the share of a device that a server takes."""

from collections.abc import Iterator

from launcher.backends.vllm.memory.estimate import memory_fraction
from launcher.backends.vllm.settings import attention_backend, capability, chosen_dtype, number
from launcher.backends.vllm.terms.model import TEXT_ONLY
from launcher.core.findings import Report, error, warning
from launcher.core.launch import Launch
from launcher.facts.vacancies import CONTEXT_GIB
from launcher.rules.base import Topic
from launcher.rules.script import UNLESS

# None of these makes vLLM 0.8 to 0.10 fall back to its V0 engine.
KEEP_V1 = {
    "api-key",
    "block-size",
    "enable-auto-tool-choice",
    "enable-prefix-caching",
    "enforce-eager",
    "max-num-batched-tokens",
    "max-num-seqs",
    "served-model-name",
    "tool-call-parser",
    "trust-remote-code",
}

rule = Topic(topic="vLLM: the KV cache", kind="mirror", backends=("vllm",))


def _early_flash_attention(launch: Launch) -> bool:
    """Whether a release that may fall back to V0 is sure to run V1 on FlashAttention."""
    plain = launch.args.keys() <= KEEP_V1 and launch.parallel.pp == 1 and not launch.spec.engine.quantization
    chosen = attention_backend(launch) or chosen_dtype(launch) == "float32"
    return plain and not chosen and 8 <= (capability(launch) or 0) < 10 and launch.uses("vllm<0.11.1")


@rule(
    "block-size",
    met_in="cache",
    platforms=("cuda",),
    versions="vllm>=0.8",
    source="vllm v1/attention/backends/; https://github.com/vllm-project/vllm/issues/42510",
)
def block_size(launch: Launch) -> Iterator[Report]:
    """The V1 engine's attention needs KV cache blocks of a multiple of 16 tokens, except with MLA.

    It is a warning where vLLM may turn to the V0 engine or to FlexAttention.
    """
    size, shape = number(launch, "block-size"), launch.language
    if not (size and size % 16 and shape and shape.model_type in TEXT_ONLY) or shape.mla:
        return
    if launch.spec.env.get("VLLM_USE_V1") == "0" and launch.uses("vllm<0.11"):
        return
    certain = launch.uses("vllm>=0.21") or _early_flash_attention(launch)
    yield (error if certain else warning)(
        f"the attention kernels need a block size that is a multiple of 16, not {size}",
        "Let vLLM choose.",
        {"engine.args.block-size": None},
    )


@rule(
    "memory-fraction",
    met_in="later",
    platforms=("cuda",),
    versions="vllm>=0.9.2,<0.31",
    source="vllm v1/worker/utils.py",
)
def fraction_too_high(launch: Launch) -> Iterator[Report]:
    """vLLM stops unless its memory fraction of the device is free, and CUDA itself always takes a little."""
    fraction, device = launch.spec.engine.memory_fraction, launch.hardware.device
    if not fraction or not device.memory_gib or (1 - fraction) * device.memory_gib >= CONTEXT_GIB:
        return
    if launch.spec.env.get("VLLM_USE_V1") == "0" and launch.uses("vllm<0.11"):
        return
    # Before 0.11 some models fall back to the V0 engine, which has no such check.
    certain = fraction == 1 and launch.uses("vllm>=0.11") and not device.shared
    yield (error if certain else warning)(
        f"a memory fraction of {fraction:g} must be free at the start, and CUDA itself takes some",
        "Lower the fraction.",
        {"engine.memory_fraction": 0.95},
    )


@rule(
    "device-shared",
    met_in="later",
    platforms=("cuda", "npu"),
    source="vllm v1/worker/utils.py, request_memory",
)
def device_shared(launch: Launch) -> Iterator[Report]:
    """Servers that run at once on one device ask for more than all of its memory.

    Each fills its --gpu-memory-utilization of the whole device, and one that finds less free stops. With
    the extensible KV cache it takes what is left, which is an error only where that is under half its share.
    """
    neighbours = launch.pasted.neighbours if launch.pasted else ()
    own = memory_fraction(launch, launch.spec.engine.memory_fraction) if neighbours else 0
    for device in dict.fromkeys(device for one in neighbours for device in one.ours.devices):
        sharing = [one for one in neighbours if device in one.theirs.devices]
        shares = [memory_fraction(launch, one.theirs.fraction) for one in sharing]
        left = round(1 - sum(shares), 6)
        if own <= left:
            continue
        lines = ", ".join(dict.fromkeys(str(one.theirs.line) for one in sharing))
        message = (
            f"this server asks for {own:.0%} of device {device}'s memory, "
            f"and {sum(shares):.0%} of it goes to what line {lines} starts"
        )
        fix = "Give each server devices of its own, or fractions that add up to less than 1."
        makes_do = memory_fraction(launch, None) == 1 and left >= min(own, *shares) / 2
        if not all(one.sure for one in sharing):
            yield warning(message + UNLESS, fix)
        elif makes_do or launch.uses("vllm<0.9.1") or not all(one.same_container for one in sharing):
            yield warning(message, fix)
        else:
            yield error(message, fix)
        return
