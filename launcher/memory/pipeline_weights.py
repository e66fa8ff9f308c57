"""A diffusion pipeline's weights on one rank. Only tp, PipeFusion and FSDP divide them."""

from collections.abc import Iterable
from typing import NamedTuple

from launcher.core.backend import Args
from launcher.core.launch import Launch
from launcher.core.memory import GIB, Size
from launcher.core.recipe import recipe_for
from launcher.core.shape import DiffusionShape
from launcher.core.tables import table
from launcher.facts.fields import count
from launcher.memory.pipeline_settings import SMALL_ENCODER, SMALL_TRANSFORMER, scale_of, traits_of, vae_scale

QUANTISED_BYTES = {"nf4": 0.5625}  # for a weight, with its share of the scales. The other methods take one.
SMALLEST_FILE = 0.125  # of 16 bits: GGUF's Q2


class Weights(NamedTuple):
    """In GiB, in the formats that they are kept in."""

    denoisers: list[Size]
    encoders: list[Size]
    vae: Size
    others: Size  # such as a ControlNet, and LoRAs

    @property
    def by_name(self) -> dict[str, Size]:
        named = {"transformer": total(self.denoisers), "text encoders": total(self.encoders), "VAE": self.vae}
        return named | {"other weights": self.others}


def total(sizes: Iterable[Size]) -> Size:
    sizes = list(sizes)
    return Size(sum(size.likely for size in sizes), sum(size.least for size in sizes))


def times(size: Size, likely: float, least: float | None = None) -> Size:
    return Size(size.likely * likely, size.least * (likely if least is None else least))


def is_sized(shape: DiffusionShape) -> bool:
    return shape.denoisers[0] in shape.weights_gib


def rank_weights(launch: Launch, shape: DiffusionShape, flags: Args) -> Weights:
    whole = {name: _loaded(launch, shape, name) for name in shape.weights_gib}
    parts = launch.engine_check.parts if launch.engine_check else {}
    built = {name: Size(size / GIB, size / GIB) for name, size in parts.items()}  # by --deep, for rank 0
    lora = 0.0
    if traits_of(launch).maps_weights:
        # --deep builds every weight in the run's format.
        narrow = {*shape.quantizers, *(name for name, gib in shape.fp8_gib.items() if gib)}
        narrow.update(shape.denoisers if launch.spec.engine.quantization or _has_files(launch) else ())
        built = {name: size for name, size in built.items() if name not in narrow}
    if _has_files(launch):
        from launcher.facts.adapters import lora_gib

        whole |= _replacements(launch, whole)
        lora = lora_gib(launch) * scale_of(launch)
    encoders = [name for name in whole | built if "encoder" in name]
    others = [size for name, size in whole.items() if name not in (*shape.denoisers, *encoders, "vae")]
    return Weights(
        [
            built.get(name) or _denoiser(launch, shape, flags, whole[name])
            for name in shape.denoisers
            if name in whole
        ],
        [built.get(name) or _encoder(launch, shape, flags, name, whole[name]) for name in encoders],
        (whole | built).get("vae", Size(0, 0)),
        total([*others, Size(lora, 0)]),
    )


def _has_files(launch: Launch) -> bool:
    model = launch.spec.model
    return bool(model.lora or model.transformer or model.transformer_2)


def _loaded(launch: Launch, shape: DiffusionShape, name: str) -> Size:
    """One component, whole."""
    gib, scale = shape.weights_gib[name], vae_scale(launch, shape) if name == "vae" else scale_of(launch)
    merges = launch.parallel.tp > 1 and launch.spec.model.lora
    keeps_fp8 = traits_of(launch).maps_weights and launch.spec.platform.name != "npu" and not merges
    fp8 = shape.fp8_gib.get(name, 0) if keeps_fp8 else 0
    gib = gib if name in shape.quantizers else (gib - 2 * fp8) * scale + fp8
    return Size(gib, gib / 2 if shape.format_unknown else gib)


def _replacements(launch: Launch, whole: dict[str, Size]) -> dict[str, Size]:
    """Of `model.transformer`. A file that is not at hand may be in any format."""
    from launcher.facts.adapters import replacements, transformer_gib

    sizes = {name: Size(gib * scale_of(launch), gib) for name, gib in transformer_gib(launch).items()}
    unseen = {
        name: times(whole[name], 0.55 if source.endswith(".gguf") else 1, SMALLEST_FILE)
        for name, source in replacements(launch).items()
        if name in whole
    }
    return unseen | sizes


def _tp(launch: Launch) -> int:
    return max([launch.parallel.tp, *(stage.tp or 1 for stage in launch.spec.stages.values())])


def _denoiser(launch: Launch, shape: DiffusionShape, flags: Args, whole: Size) -> Size:
    parallel, traits = launch.parallel, traits_of(launch)
    if (method := launch.spec.engine.quantization) in traits.quantizations:
        whole = _quantised(launch, shape, str(method), whole)
    elif any(name in flags for name in SMALL_TRANSFORMER):
        whole = times(whole, 0.55, 0.25)
    fsdp = count(flags, "fully-shard-degree") or 1
    hsdp = (count(flags, "hsdp-shard-size") or max(parallel.world, 1)) if flags.get("use-hsdp") else 1
    if flags.get("use-hsdp") and not count(flags, "hsdp-shard-size"):
        whole = times(whole, 1, 1 / max(launch.hardware.total, 1))
    copied = traits.tp_copies(shape)
    return times(
        whole, (copied + (1 - copied) / _tp(launch)) / (parallel.pipefusion * parallel.pp * fsdp * hsdp)
    )


def _quantised(launch: Launch, shape: DiffusionShape, method: str, whole: Size) -> Size:
    """Weights that are stored in 8 bits shrink no further, but to 4."""
    shares, scale = table("pipeline_memory")["unquantised"], scale_of(launch)
    spared, narrow = shares.get(shape.model_class, shares["default"]), QUANTISED_BYTES.get(method, 1) / 2
    wide = shape.weights_gib[shape.denoisers[0]]
    likely = min(whole.likely, wide * (spared * scale + (1 - spared) * narrow))
    return Size(likely, min(likely, whole.least * narrow / scale))


def _encoder(launch: Launch, shape: DiffusionShape, flags: Args, name: str, whole: Size) -> Size:
    tp, omni = _tp(launch), recipe_for(launch.model.family or launch.spec.model.family).omni
    if traits_of(launch).maps_weights:
        if tp == 1 or launch.spec.engine.offload != "none" or name in shape.quantizers:
            return whole
        known = table("pipeline_memory")["split_encoders"].get(shape.classes.get(name))
        unsplit = known["whole"] if known and known["heads"] % tp == 0 else 1
        return times(whole, unsplit + (1 - unsplit) / tp, 1 / tp)  # cache-dit has plans for more classes
    ranks = count(flags, "text-encoder-tp-size", "text-encoder-tp-degree") or 1
    ranks *= count(flags, "fully-shard-degree") or 1
    if omni and omni.splits_encoder and launch.uses(omni.splits_encoder):
        ranks *= tp
    if omni and omni.drops_vision and launch.uses(omni.drops_vision):
        whole = times(whole, 1 - omni.vision_share)
    if any(flag in flags for flag in SMALL_ENCODER):
        whole = times(whole, 0.55, 0.5)
    if any(flag in flags for flag in SMALL_TRANSFORMER):  # some engines quantise the encoder with it
        whole = times(whole, 1, 0.25)
    return times(whole, 1 / ranks)
