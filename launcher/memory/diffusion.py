"""A diffusion pipeline's memory: on the fullest device, and on a node's host."""

import re
from pathlib import PurePath

from launcher.core.findings import Changes
from launcher.core.launch import Launch
from launcher.core.memory import Demand, Memory, Size, rounded
from launcher.core.shape import DiffusionShape
from launcher.core.tables import table
from launcher.facts.diffusion import DOUBLE_BLOCK, SINGLE_BLOCK
from launcher.memory.pipeline_activations import decoding_gib, denoising_gib, work_of
from launcher.memory.pipeline_settings import (
    KNOWN_SCRIPT,
    MAY_SAVE,
    flags_of,
    is_tiled,
    offload_of,
    scale_of,
    traits_of,
    unknown_script,
    unmodelled,
)
from launcher.memory.pipeline_weights import Weights, is_sized, rank_weights, total

__all__ = ["KNOWN_SCRIPT", "traits_of"]

RUNTIME_GIB = Size(0.5, 0.25)
MINIATURE_GIB = 0.05
# An offloaded encoder's largest part is its embedding: at most this share of it, and this many GiB.
PASSING_SHARE, PASSING_GIB = 0.2, 2.0

Phase = tuple[dict[str, Size], float]  # the weights on the device, and the activations beside them


def squares_in(shape: DiffusionShape) -> int:
    """The transformer's weights, in squares of its width."""
    return (shape.blocks - shape.single_blocks) * DOUBLE_BLOCK + shape.single_blocks * SINGLE_BLOCK


def diffusion_memory(launch: Launch) -> Memory | None:
    if not (shape := launch.diffusion) or not is_sized(shape):
        return None
    flags, work = flags_of(launch), work_of(launch, shape)
    mode = offload_of(launch, flags)
    if launch.spec.rehearse:
        weights, working = {"miniature": Size(MINIATURE_GIB, 0)}, MINIATURE_GIB
    else:
        activations = denoising_gib(launch, work), decoding_gib(launch, shape, flags, work)
        phases = _phases(launch, shape, mode, rank_weights(launch, shape, flags), *activations)
        weights, working = max(phases, key=lambda phase: phase[1] + total(phase[0].values()).likely)

    copies, capacity = launch.ranks_sharing_memory, launch.hardware.device.memory_gib
    components = {name: size.likely for name, size in weights.items()}
    components = rounded(components | {"activations": working + RUNTIME_GIB.likely}, copies)
    needed = round(sum(components.values()), 3)
    output = f"video of {work.frames} frames" if work.frames > 1 else "picture"
    assumptions = [f"one {work.width} x {work.height} {output} at a time, at {16 * scale_of(launch)} bits"]
    assumptions += [f"{copies} ranks share the host's memory"] * (copies > 1)
    assumptions += ["offloaded weights wait in the host's memory"] * (mode != "none")
    return Memory(
        round(needed - components["activations"], 3),
        needed,
        components,
        capacity,
        assumptions=tuple(assumptions),
        budget_gib=capacity,
        demands=(Demand(needed, total(weights.values()).least + RUNTIME_GIB.least),),
        unmodelled=tuple(unmodelled(launch, shape, flags)),
    )


def _phases(
    launch: Launch, shape: DiffusionShape, mode: str, weights: Weights, denoising: float, decoding: float
) -> list[Phase]:
    """What is on the device at one time or another."""
    named, peak, traits = weights.by_name, max(denoising, decoding), traits_of(launch)
    if mode == "none":
        return [(named, peak)]
    denoiser, encoder = max(weights.denoisers), max(weights.encoders, default=Size(0, 0))
    others = {"other weights": Size(weights.others.likely, 0)}
    if mode == "model":  # one component at a time; Omni keeps the transformer there while it decodes
        encoder = encoder if traits.maps_weights else Size(named["text encoders"].likely, encoder.least / 2)
        return [
            (others | {"transformer": denoiser}, denoising if traits.loads_on_host else peak),
            (others | {"text encoders": encoder}, 0.0),
            (others | {"VAE": weights.vae}, decoding),
        ]
    staying = others | {"VAE": Size(weights.vae.likely, 0)}
    blocks = {"transformer": Size(denoiser.likely * min(1, 3 / shape.blocks), 0)}
    staying |= {"transformer": named["transformer"]} if mode == "encoder" else blocks
    if mode == "blocks":
        return [(staying | {"text encoders": Size(named["text encoders"].likely, 0)}, peak)]
    passing = Size(min(encoder.likely * PASSING_SHARE, PASSING_GIB * scale_of(launch)), 0)
    return [(staying, peak), (staying | {"text encoders": passing}, 0.0)]


def host_weights(launch: Launch) -> Size | None:
    """The weights that a node's ranks hold on the host at their peak. None where their size is unknown."""
    shape, flags, traits, ranks = launch.diffusion, flags_of(launch), traits_of(launch), launch.ranks_per_node
    if launch.spec.rehearse and traits.loads_on_host:
        return Size(MINIATURE_GIB * ranks, 0)
    if shape is None or not is_sized(shape):
        return None
    weights, offload, files = rank_weights(launch, shape, flags), offload_of(launch, flags), shape.weights_gib
    own, is_certain = total(weights.by_name.values()), not any(unmodelled(launch, shape, flags))
    if traits.maps_weights:
        # The ranks share the files' pages. A slice or a quantised weight is a rank's own.
        changed = launch.parallel.tp > 1 or launch.spec.engine.quantization
        if offload in ("none", "encoder") or not changed:
            return Size(sum(files.values()), 0)
        private = total(weights.denoisers)
        shared = sum(gib for name, gib in files.items() if name not in shape.denoisers)
        return Size(shared + private.likely * ranks, private.least * ranks * is_certain)
    if not traits.loads_on_host:
        return Size(own.likely * ranks * (offload != "none"), 0)
    # Weights that come back from the device are a private copy, no longer the mapped file.
    copied = offload == "model" and is_certain
    return Size(sum(files.values()) * scale_of(launch) * ranks, own.least * ranks * copied)


def named_pipeline_gib(launch: Launch) -> float | None:
    """The least weights on a rank, for a pipeline known only by name. None if a setting may save some."""
    spec, flags = launch.spec, flags_of(launch)
    name = PurePath(spec.model.path or "").name.lower()
    sizes = next((entry for entry in table("pipelines") if re.fullmatch(entry["names"], name)), None)
    saving = any(MAY_SAVE.search(flag) or re.search("shard|hsdp|memory", flag) for flag in flags)
    if not sizes or saving or spec.stages or spec.engine.offload != "none" or unknown_script(launch):
        return None
    # At either end of the boundary, Wan 2.2 loads only one of its transformers.
    single = re.fullmatch(r"[01](\.0*)?", str(launch.args.get("boundary-ratio")))
    transformers = sizes["transformer"] * (1 if single else sizes.get("transformers", 1))
    parallel = launch.parallel
    return float(transformers + sizes["encoder"]) / (parallel.tp * parallel.pp * parallel.pipefusion)


def needs_tiling(launch: Launch) -> bool:
    """Whether decoding alone overflows the device, so that no exact setting can help."""
    shape, flags, capacity = launch.diffusion, flags_of(launch), launch.hardware.device.memory_gib
    if not (shape and capacity and is_sized(shape)) or is_tiled(launch, flags):
        return False
    decoding = decoding_gib(launch, shape, flags, work_of(launch, shape))
    return decoding + rank_weights(launch, shape, flags).vae.likely + RUNTIME_GIB.likely > capacity


def diffusion_remedies(launch: Launch) -> list[Changes]:
    """The fastest first. All are exact but tiling, which is offered only where nothing else would do."""
    parallel, modes, chosen = launch.parallel, traits_of(launch).offloads, launch.spec.engine.offload
    further = modes[modes.index(chosen) + 1 :] if chosen in modes else modes
    spare = 1 if launch.pasted else launch.hardware.total // parallel.world
    options: list[Changes] = [{"engine.offload": mode} for mode in further if mode in ("encoder", "model")]
    options += [{"parallel.tp": parallel.tp * n} for n in (2, 4) if n <= spare]
    options += [{"engine.offload": mode} for mode in further if mode in ("group", "sequential")]
    if needs_tiling(launch):
        return [{"engine.vae_tiling": True} | option for option in [{}, *options]]
    return options
