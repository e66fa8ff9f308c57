"""A simple cost model. It orders layouts; its seconds are no forecast. docs/memory.md states it."""

from math import log2, prod
from typing import NamedTuple

from launcher.core.launch import Launch
from launcher.core.memory import GIB, Memory
from launcher.core.shape import DiffusionShape, LanguageShape
from launcher.core.spec import DEVICE_AXES
from launcher.memory.pipeline_activations import work_of
from launcher.memory.pipeline_settings import flags_of, offload_of, traits_of
from launcher.memory.pipeline_weights import rank_weights, total
from launcher.recipes.pictures import steps_of

EFFICIENCY = 0.5  # of the peak arithmetic rate
NETWORK_GBS, NETWORK_DELAY, LINK_DELAY, PCIE_DELAY = 12.0, 30e-6, 4e-6, 12e-6
PCIE_GBS = 64
HOST_GBS = 8.0  # from memory that is not pinned
LAYER_DELAY = 20e-6  # starting a layer's kernels, however small they are
PROMPT_TOKENS, ANSWER_TOKENS, MOST_REQUESTS = 2048, 256, 256
SERIAL_SHARE = 0.05  # of a picture's time on one device: text encoders and the VAE
PIPELINE_BUBBLE = 0.2
AXIS_TOLL = 1.02  # for each axis in use, so that of two near equals the simpler wins


class Cost(NamedTuple):
    seconds: float  # for one request alone
    rate: float  # requests a second, at full load


def cost(launch: Launch, memory: Memory) -> Cost:
    if launch.diffusion:
        seconds = _picture_seconds(launch, launch.diffusion)
        rate = launch.parallel.dp / seconds
    else:
        assert launch.language
        # Of a staged model, only the first stage is split.
        seconds, rate = _language_cost(launch, launch.language, memory.first_stage or memory)
    toll = AXIS_TOLL ** len(launch.parallel.used)
    return Cost(seconds * toll, rate / toll)


def crosses_nodes(launch: Launch, axis: str) -> bool:
    """Ranks fill a node with the innermost axes first."""
    inner = DEVICE_AXES[DEVICE_AXES.index(axis) :]
    span = prod(getattr(launch.parallel, name) for name in inner)
    return getattr(launch.parallel, axis) > 1 and span > launch.parallel.world / launch.hardware.nodes


def _exchange(launch: Launch, ranks: int, size: float, far: bool) -> float:
    """Seconds for one collective in which each rank has `size` bytes."""
    link = launch.hardware.device.link_gbs
    delay = NETWORK_DELAY if far else PCIE_DELAY if link < PCIE_GBS else LINK_DELAY
    return delay * log2(ranks) + size * (ranks - 1) / ranks / (
        (min(link, NETWORK_GBS) if far else link) * 1e9
    )


def _along(launch: Launch, axis: str, size: float) -> float:
    return _exchange(launch, getattr(launch.parallel, axis), size, crosses_nodes(launch, axis))


def _picture_seconds(launch: Launch, shape: DiffusionShape) -> float:
    """For one step."""
    parallel, work = launch.parallel, work_of(launch, shape)
    tokens, width = work.tokens, work.channels
    # FLOPs per token and block: 2 x 12 x width^2 for the weights, 4 x tokens x width for attention.
    flops = shape.blocks * tokens * width * (24 * width + 4 * tokens)
    alone = flops / (launch.hardware.device.tflops * 1e12 * EFFICIENCY)
    divided = traits_of(launch).tp_speeds_up(shape)
    sequence = parallel.ulysses * parallel.ring
    compute = alone * (1 - divided + divided / parallel.tp) / sequence
    size = tokens / sequence * width * 2
    talk = 2 * _along(launch, "tp", 2 * size) + 4 * _along(launch, "ulysses", size / parallel.tp)
    talk += 2 * _along(launch, "ring", size * parallel.ring / parallel.tp)
    stages = parallel.pipefusion
    one_pass = (compute + shape.blocks * talk) * (1 + PIPELINE_BUBBLE * (stages - 1)) / stages
    one_pass, waiting = _with_offload(launch, shape, one_pass)
    own_passes = max(1, work.passes / parallel.cfg)
    return one_pass * own_passes + waiting + _along(launch, "cfg", size) + alone * work.passes * SERIAL_SHARE


def _with_offload(launch: Launch, shape: DiffusionShape, one_pass: float) -> tuple[float, float]:
    """Seconds for a pass, and a step's share of the copies that are made once for each picture."""
    flags = flags_of(launch)
    if (mode := offload_of(launch, flags)) == "none":
        return one_pass, 0
    weights, rate = rank_weights(launch, shape, flags), HOST_GBS * 1e9 / GIB
    once = total([*weights.encoders, *(weights.denoisers if mode == "model" else ())]).likely / rate
    each = max(weights.denoisers).likely / rate
    slowed = {"group": max(one_pass, each), "blocks": max(one_pass, each), "sequential": one_pass + each}
    return slowed.get(mode, one_pass), once / steps_of(launch.spec)


def _language_cost(launch: Launch, shape: LanguageShape, memory: Memory) -> Cost:
    parallel = launch.parallel

    def seconds(requests: float, replicas: int) -> float:
        """For a batch on one pipeline stage, with this many replicas busy."""
        prefill = _step(launch, shape, memory, PROMPT_TOKENS / parallel.pcp, 0, replicas)
        return requests * prefill + ANSWER_TOKENS * _step(launch, shape, memory, requests, requests, replicas)

    held = (memory.cache_tokens or 2**40) / (PROMPT_TOKENS + ANSWER_TOKENS)
    batch = max(1, min(MOST_REQUESTS, held) / parallel.pp)
    bubble = 1 + PIPELINE_BUBBLE * (1 - 1 / parallel.pp)
    return Cost(seconds(1, 1) * parallel.pp, parallel.dp * batch / (seconds(batch, parallel.dp) * bubble))


def _step(
    launch: Launch, shape: LanguageShape, memory: Memory, tokens: float, decoding: float, replicas: int
) -> float:
    """One pass over a rank's layers: reading or computing, whichever is slower, and then talking."""
    parallel, device, experts = launch.parallel, launch.hardware.device, shape.experts
    layers, hidden = (shape.layers or 1) / parallel.pp, shape.hidden or 1
    ranks = parallel.tp * parallel.dp * parallel.pcp
    held = memory.experts_gib * GIB
    dense = memory.weights_gib * GIB - held
    read, work = dense, dense * tokens
    size = tokens * hidden * 2
    talk = 2 * _along(launch, "tp", 2 * size) + _along(launch, "pcp", size)
    talk += 2 * _exchange(launch, parallel.dcp, size, crosses_nodes(launch, "tp")) if decoding else 0
    if experts:
        chosen = max(experts.active, 1) / experts.count
        touched = 1 - (1 - min(chosen, 1)) ** (tokens * replicas)
        # Few tokens choose few experts, and with ep those fall unevenly on the ranks.
        uneven = 1 + (ranks / (touched * experts.count)) ** 0.5 if parallel.ep else 1
        read += held * min(1, touched * uneven)
        work += held * chosen * tokens * replicas * parallel.pcp
        # With ep a token goes only to its experts' ranks; without, every rank gets every token.
        sent = size * (min(experts.active, parallel.dp) if parallel.ep else parallel.dp)
        talk += 2 * _exchange(launch, parallel.dp, sent, crosses_nodes(launch, "dp"))
    read += decoding * (PROMPT_TOKENS + ANSWER_TOKENS / 2) * (memory.kv_bytes_per_token or 0)
    busy = max(read / (device.memory_gbs * 1e9), work / (device.tflops * 1e12 * EFFICIENCY))
    return busy + layers * (LAYER_DELAY + talk) + _along(launch, "pp", size)
