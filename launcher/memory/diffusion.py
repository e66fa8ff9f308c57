"""A diffusion pipeline's memory. Only tp, PipeFusion and FSDP divide weights; the other axes copy them."""

import re
from collections.abc import Iterator
from math import prod
from pathlib import PurePath

from launcher.config.aliases import long_name
from launcher.core.backend import Args, PipelineTraits
from launcher.core.findings import Changes
from launcher.core.launch import Launch
from launcher.core.memory import GIB, Demand, Memory, Size, rounded
from launcher.core.shape import DiffusionShape
from launcher.core.tables import table
from launcher.facts.diffusion import DOUBLE_BLOCK, SINGLE_BLOCK
from launcher.facts.fields import count

QWEN_VISION_SHARE = 0.082  # of Qwen-Image's text encoder
VAE_GIB_PER_MEGAPIXEL = 2.3
LIVE_TENSORS = 30  # of tokens x width, at the peak of a block
RUNTIME_GIB = Size(0.5, 0.25)
MINIATURE_GIB = 0.05
TEXT_TOKENS = 512

WHOLE_OFFLOAD = ("enable-cpu-offload", "enable-model-cpu-offload")
LAYER_OFFLOAD = ("enable-sequential-cpu-offload", "enable-group-cpu-offload")
BLOCK_OFFLOAD = ("enable-layerwise-offload", "enable-distributed-layerwise-offload")
SMALL_TRANSFORMER = ("use-fp8-gemms", "use-int8-gemms", "use-fp4-gemms", "quantization")
SMALL_ENCODER = ("use-fp8-t5-encoder", "use-fp8-text-encoder")
TILING = ("enable-tiling", "vae-use-tiling")
MODELLED = (*WHOLE_OFFLOAD, *LAYER_OFFLOAD, *BLOCK_OFFLOAD, *SMALL_TRANSFORMER, *SMALL_ENCODER)
MAY_SAVE = re.compile(
    r"offload|quant|(?<!hsdp-)(?<!fully-)shard|fp[468]|int[48]|encoder(?!-tp)|use-ray|parallel-config|load-format"
    r"|load-kwargs|custom-pipeline|model-class|host-weight|(deploy|stage|strategy)-(config|overrides)|gguf"
)
# Scripts that are known to load the whole pipeline, unless a flag says otherwise.
KNOWN_SCRIPT = re.compile(r".*_example\.py|run_(xdit|diffusers)\.py|xfuser\.runner|runner\.py")


def traits_of(launch: Launch) -> PipelineTraits:
    return launch.backend.pipeline or PipelineTraits()


def squares_in(shape: DiffusionShape) -> int:
    """The transformer's weights, in squares of its width."""
    return (shape.blocks - shape.single_blocks) * DOUBLE_BLOCK + shape.single_blocks * SINGLE_BLOCK


def diffusion_memory(launch: Launch) -> Memory | None:
    if not (shape := launch.diffusion) or "transformer" not in shape.weights_gib:
        return None
    flags = _flags(launch)
    scale = _scale(launch)
    denoising, decoding = (gib * scale for gib in _activations(launch, shape, flags))
    if launch.spec.rehearse:
        weights, working = {"miniature": Size(MINIATURE_GIB, 0)}, MINIATURE_GIB
    else:
        sizes = _split(launch, shape, flags)
        weights = {name: Size(size.likely * scale, size.least * scale) for name, size in sizes.items()}
        weights, working = _offloaded(launch, shape, flags, weights, denoising, decoding)

    copies, capacity = launch.ranks_sharing_memory, launch.hardware.device.memory_gib
    components = {name: size.likely for name, size in weights.items()}
    components = rounded(components | {"activations": working + RUNTIME_GIB.likely}, copies)
    total = round(sum(components.values()), 3)
    height, width = launch.spec.image.sides
    assumptions = [f"one {width} x {height} picture at a time, at {16 * scale} bits"]
    assumptions += [f"{copies} ranks share the host's memory"] * (copies > 1)
    assumptions += ["offloaded weights wait in the host's memory"] * (_offload(launch, flags) != "none")
    return Memory(
        round(total - components["activations"], 3),
        total,
        components,
        capacity,
        assumptions=tuple(assumptions),
        budget_gib=capacity,
        demands=(Demand(total, sum(size.least for size in weights.values()) + RUNTIME_GIB.least),),
        unmodelled=tuple(_unmodelled(launch, shape, flags)),
    )


def host_weights(launch: Launch) -> Size | None:
    """The weights that a node's ranks hold on the host at their peak. None where their size is unknown."""
    shape, flags, loads_whole = launch.diffusion, _flags(launch), traits_of(launch).loads_on_host
    if launch.spec.rehearse and loads_whole:
        return Size(MINIATURE_GIB * launch.ranks_per_node, 0)
    if shape is None or "transformer" not in shape.weights_gib:
        return None
    own = _split(launch, shape, flags).values()
    offload, scale = _offload(launch, flags), _scale(launch) * launch.ranks_per_node
    if not loads_whole:
        return Size(sum(size.likely for size in own) * scale * (offload != "none"), 0)
    # Weights that come back from the device are a private copy, no longer the mapped file.
    copied = offload == "model" and not any(_unmodelled(launch, shape, flags))
    return Size(sum(shape.weights_gib.values()) * scale, sum(size.least for size in own) * scale * copied)


def _scale(launch: Launch) -> int:
    """Of sizes at 16 bits."""
    return 2 if (launch.spec.engine.dtype or launch.platform.dtype) in ("float32", "float") else 1


def named_pipeline_gib(launch: Launch) -> float | None:
    """The least weights on a rank, for a pipeline known only by name. None if a setting may save some."""
    spec, flags = launch.spec, _flags(launch)
    name = PurePath(spec.model.path or "").name.lower()
    sizes = next((entry for entry in table("pipelines") if re.fullmatch(entry["names"], name)), None)
    saving = any(MAY_SAVE.search(flag) or re.search("shard|hsdp|memory", flag) for flag in flags)
    if not sizes or saving or spec.stages or spec.engine.offload != "none" or _unknown_script(launch):
        return None
    # At either end of the boundary, Wan 2.2 loads only one of its transformers.
    single = re.fullmatch(r"[01](\.0*)?", str(launch.args.get("boundary-ratio")))
    transformers = sizes["transformer"] * (1 if single else sizes.get("transformers", 1))
    parallel = launch.parallel
    return float(transformers + sizes["encoder"]) / (parallel.tp * parallel.pp * parallel.pipefusion)


def _unknown_script(launch: Launch) -> str | None:
    script = launch.pasted.script if launch.pasted else None
    return script if script and not KNOWN_SCRIPT.fullmatch(PurePath(script).name) else None


def _flags(launch: Launch) -> Args:
    """The engine's settings that are on, wherever they were given."""
    spec = launch.spec
    given = [spec.deploy, *(stage.args for stage in spec.stages.values()), launch.args]
    flags = {long_name(name): value for settings in given for name, value in settings.items() if value}
    return flags | ({"quantization": spec.engine.quantization} if spec.engine.quantization else {})


def _unmodelled(launch: Launch, shape: DiffusionShape, flags: Args) -> Iterator[str]:
    yield from (name for name in flags if name not in MODELLED and MAY_SAVE.search(name))
    if script := _unknown_script(launch):
        yield f"the script {script}"
    if shape.quantized:
        yield "the checkpoint's quantisation"


def _split(launch: Launch, shape: DiffusionShape, flags: Args) -> dict[str, Size]:
    """Each component's weights on one rank."""
    parallel, family = launch.parallel, launch.model.family or launch.spec.model.family
    tp = max([parallel.tp, *(stage.tp or 1 for stage in launch.spec.stages.values())])
    copied = traits_of(launch).tp_copies(shape)
    fsdp = count(flags, "fully-shard-degree") or 1
    hsdp = (count(flags, "hsdp-shard-size") or max(parallel.world, 1)) if flags.get("use-hsdp") else 1
    kept = (copied + (1 - copied) / tp) / (parallel.pipefusion * parallel.pp * fsdp * hsdp)
    narrow = Size(0.55, 0.25) if any(name in flags for name in SMALL_TRANSFORMER) else Size(1, 1)
    if flags.get("use-hsdp") and not count(flags, "hsdp-shard-size"):
        narrow = Size(narrow.likely, narrow.least / max(launch.hardware.total, 1))
    transformer = shape.weights_gib["transformer"] * kept

    built = _built_gib(launch)
    encoders = sum(gib for name, gib in shape.weights_gib.items() if "_encoder" in name and name not in built)
    encoders /= fsdp * (count(flags, "text-encoder-tp-size", "text-encoder-tp-degree") or 1)
    if family == "flux" and launch.uses("vllm_omni>=0.17.0rc0"):
        encoders /= tp
    if family == "qwen-image" and launch.uses("vllm_omni>=0.19.0rc0"):
        encoders *= 1 - QWEN_VISION_SHARE
    halved = 0.55 if any(name in flags for name in SMALL_ENCODER) else 1
    least = min(narrow.least, 0.5 if halved < 1 else 1)
    built_encoders = sum(gib for name, gib in built.items() if "_encoder" in name)
    vae = (shape.weights_gib | built).get("vae", 0)
    if "transformer" in built:
        transformer, narrow = built["transformer"], Size(1, 1)
    return {
        "transformer": Size(transformer * narrow.likely, transformer * narrow.least),
        "text encoders": Size(built_encoders + encoders * halved, built_encoders + encoders * least),
        "VAE": Size(vae, vae),
    }


def _built_gib(launch: Launch) -> dict[str, float]:
    """The components that --deep built, as rank 0 holds them, counted at 16 bits like the estimates."""
    parts = launch.engine_check.parts if launch.engine_check else {}
    return {name: size / GIB / _scale(launch) for name, size in parts.items()}


def _offload(launch: Launch, flags: Args) -> str:
    chosen = launch.spec.engine.offload
    if not launch.platform.has_devices:
        return "none"
    if any(name in flags for name in BLOCK_OFFLOAD) or (
        chosen == "sequential" and not traits_of(launch).loads_on_host
    ):
        return "blocks"
    if any(name in flags for name in LAYER_OFFLOAD):
        return "sequential"
    return "model" if chosen == "none" and any(name in flags for name in WHOLE_OFFLOAD) else chosen


def _offloaded(
    launch: Launch,
    shape: DiffusionShape,
    flags: Args,
    weights: dict[str, Size],
    denoising: float,
    decoding: float,
) -> tuple[dict[str, Size], float]:
    """The weights and the activations that are on the device at the peak."""
    mode, peak = _offload(launch, flags), max(denoising, decoding)
    two_blocks = {"transformer": Size(weights["transformer"].likely * 2 / shape.blocks, 0)}
    if mode == "sequential":
        return two_blocks, peak
    if mode == "blocks":
        return two_blocks | {name: Size(weights[name].likely, 0) for name in ("text encoders", "VAE")}, peak
    if mode == "model":  # one component at a time; Omni keeps the transformer there while it decodes
        encoders = weights["text encoders"].likely
        phases = [
            ({"transformer": weights["transformer"]}, denoising if traits_of(launch).loads_on_host else peak),
            ({"text encoders": Size(encoders, min(encoders / 2, weights["transformer"].least))}, 0.0),
            ({"VAE": weights["VAE"]}, decoding),
        ]
        return max(phases, key=lambda phase: phase[1] + sum(size.likely for size in phase[0].values()))
    return weights, peak


def _activations(launch: Launch, shape: DiffusionShape, flags: Args) -> tuple[float, float]:
    """GiB at 16 bits while denoising, and while the VAE decodes."""
    image, parallel = launch.spec.image, launch.parallel
    tokens = (prod(image.sides) / 256 + TEXT_TOKENS) / (parallel.ulysses * parallel.ring)
    megapixels = prod(image.sides) / 2**20
    if any(name in flags for name in TILING):
        megapixels = min(megapixels, 0.5)
    ranks = parallel.world // parallel.dp if "use-parallel-vae" in flags else 1
    megapixels /= count(flags, "vae-patch-parallel-size") or ranks
    width = shape.heads * shape.head_dim
    return tokens * width * 2 * LIVE_TENSORS / GIB, megapixels * VAE_GIB_PER_MEGAPIXEL


def diffusion_remedies(launch: Launch) -> list[Changes]:
    parallel = launch.parallel
    options: list[Changes] = [{"engine.offload": "model"}]
    spare = launch.hardware.total // parallel.world
    options += [{"parallel.tp": parallel.tp * n} for n in (2, 4) if n <= spare and not launch.pasted]
    return [*options, {"engine.offload": "sequential"}]
