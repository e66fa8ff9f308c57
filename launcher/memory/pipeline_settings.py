"""The settings that bear on a diffusion pipeline's memory, whichever engine's flags give them."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from launcher.config.aliases import long_name
from launcher.core.backend import Args, PipelineTraits
from launcher.core.launch import Launch
from launcher.core.shape import DiffusionShape
from launcher.core.tables import table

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


def flags_of(launch: Launch) -> Args:
    """The engine's settings that are on, wherever they were given."""
    spec = launch.spec
    given = [spec.deploy, *(stage.args for stage in spec.stages.values())]
    given += [] if traits_of(launch).takes_call_arguments else [launch.args]
    flags = {long_name(name): value for settings in given for name, value in settings.items() if value}
    return flags | ({"quantization": spec.engine.quantization} if spec.engine.quantization else {})


def scale_of(launch: Launch) -> int:
    """Of sizes at 16 bits."""
    return 2 if (launch.spec.engine.dtype or launch.platform.dtype) in ("float32", "float") else 1


def vae_scale(launch: Launch, shape: DiffusionShape) -> int:
    wide = shape.vae_temporal > 1 and shape.classes.get("vae") in table("pipeline_memory")["float32_vaes"]
    return 2 if wide else scale_of(launch)


def is_tiled(launch: Launch, flags: Args) -> bool:
    return launch.spec.engine.vae_tiling or any(name in flags for name in TILING)


def offload_of(launch: Launch, flags: Args) -> str:
    """A value of `engine.offload`, or "blocks" for an engine that offloads only its transformer's."""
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


def unknown_script(launch: Launch) -> str | None:
    script = launch.pasted.script if launch.pasted else None
    return script if script and not KNOWN_SCRIPT.fullmatch(PurePath(script).name) else None


def unmodelled(launch: Launch, shape: DiffusionShape, flags: Args) -> Iterator[str]:
    yield from (name for name in flags if name not in MODELLED and MAY_SAVE.search(name))
    if script := unknown_script(launch):
        yield f"the script {script}"
    if shape.quantized and not (shape.measured and traits_of(launch).maps_weights):
        yield "the checkpoint's quantisation"
