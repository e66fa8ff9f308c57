"""From a diffusers pipeline's configs to a shape."""

import re
from math import prod

from msgspec import Struct

from launcher.core.recipe import Recipe, recipe_for, recipes
from launcher.core.shape import DiffusionShape
from launcher.facts.calls import call_named
from launcher.facts.fields import Config, count, items, section, word
from launcher.facts.weight_faults import components

DENOISERS = ("transformer", "transformer_2", "unconditional_transformer", "unet")
# Weights in a block, in squares of the model's width.
DOUBLE_BLOCK, SINGLE_BLOCK, SECOND_ATTENTION = 36, 15, 7
HEADS = ("num_attention_heads", "n_heads", "num_heads")
WIDTH = ("hidden_size", "dim", "model_dim")
BLOCKS = ("num_layers", "n_layers", "num_hidden_layers", "num_mmdit_layers", "num_visual_blocks", "depth")
SINGLE_BLOCKS = ("num_single_layers", "num_single_dit_layers")
USUAL_COMPRESSION = 8


class Configs(Struct, frozen=True):
    """Those of a pipeline. Each is empty where it is not at hand."""

    denoiser: Config
    index: Config = {}
    vae: Config = {}


def is_diffusion(config: Config) -> bool:
    return "_class_name" in config


def diffusion_family(config: Config, backend: str | None = None) -> str:
    """By the class that a model_index.json or a transformer's config names."""
    name = word(config, "_class_name") or ""
    for family, recipe in recipes().items():
        is_known = recipe.names or backend in (None, *(route.backend for route in recipe.routes))
        if is_known and recipe.classes and re.match(recipe.classes, name):
            return family
    return "other"


def denoisers_in(index: Config) -> tuple[str, ...]:
    return tuple(name for name in DENOISERS if name in components(index)) or DENOISERS[:1]


def diffusion_shape(
    configs: Configs, measured_gib: dict[str, float], backend: str | None = None
) -> DiffusionShape | None:
    """Sizes come from the files where there are any, and else from the family's released pipelines."""
    config, denoisers = configs.denoiser, denoisers_in(configs.index)
    recipe = recipe_for(diffusion_family(config if is_diffusion(config) else configs.index, backend))
    heads = count(config, *HEADS) or 0
    head_dim = count(config, "attention_head_dim", "head_dim") or (count(config, *WIDTH) or 0) // (heads or 1)
    double, single = count(config, *BLOCKS), count(config, *SINGLE_BLOCKS) or 0
    if not (heads and head_dim and double):
        if not (measured_gib.keys() & denoisers or "down_block_types" in config):
            return None
        heads = head_dim = 0
    estimated = _estimated_gib(recipe, config, heads * head_dim, double or 0, single) if heads else None
    weights = dict.fromkeys(denoisers, estimated) if estimated else {}
    usual = recipe.parts if weights and not measured_gib and heads * head_dim >= recipe.least_width else {}
    weights |= {name: part.gib for name, part in usual.items()}
    classes = {name: part.kind for name, part in usual.items()} | _classes(configs.index)
    measured = measured_gib.keys() >= set(denoisers)
    call = call_named(word(configs.index, "_class_name") or recipe.pipeline)
    patch_frames, patch = _patch(config)
    stated = config.get("guidance_embeds")
    return DiffusionShape(
        heads,
        head_dim,
        (double or 2 * len(items(config, "down_block_types")) + 1) + single,
        single,
        weights | measured_gib if weights or measured else {},
        bool(section(config, "quantization_config")),
        stated if isinstance(stated, bool) else None,
        model_class=word(config, "_class_name") or classes.get(denoisers[0]),
        denoisers=denoisers,
        config=config,
        vae_config=configs.vae,
        vae_spatial=_spatial_compression(configs.vae),
        vae_temporal=_temporal_compression(configs.vae),
        patch=max(patch, (call and call.latent_multiple) or 1),  # some pipelines pack the latents themselves
        patch_frames=patch_frames,
        classes=classes,
        measured=measured,
    )


def _classes(index: Config) -> dict[str, str]:
    """An entry of the index is a library and a class."""
    return {name: str(items(index, name)[-1]) for name in components(index)}


def _estimated_gib(recipe: Recipe, config: Config, width: int, double: int, single: int) -> float | None:
    if recipe.block_squares is None:
        return None
    squares = double * recipe.block_squares[0] + single * recipe.block_squares[1]
    squares += len(items(config, "dual_attention_layers")) * SECOND_ATTENTION
    feed_forward = double * 2 * width * (count(config, "ffn_dim") or 0)
    return (squares * width**2 + feed_forward) * 2 / 2**30


def _patch(config: Config) -> tuple[int, int]:
    """In latent frames, and in latents along a side."""
    sizes = items(config, "patch_size")
    if len(sizes) == 3:
        named = dict(zip("thw", sizes, strict=True))
        return count(named, "t") or 1, count(named, "h") or 1
    return count(config, "patch_size_t") or 1, count(config, "patch_size", "all_patch_size") or 1


def _doublings(vae: Config, name: str) -> int:
    return int(2 ** sum(one is True for one in items(vae, name)[:16]))


def _spatial_compression(vae: Config) -> int:
    if stated := count(vae, "scale_factor_spatial", "spatial_compression_ratio"):
        return stated
    if items(vae, "spatio_temporal_scaling"):
        return (count(vae, "patch_size") or 1) * _doublings(vae, "spatio_temporal_scaling")
    levels = items(vae, "block_out_channels", "encoder_block_out_channels")
    halvings = len(items(vae, "temperal_downsample")) or len(levels) - 1
    return int(2 ** min(halvings, 16)) if halvings >= 0 else USUAL_COMPRESSION


def _temporal_compression(vae: Config) -> int:
    if stated := count(vae, "scale_factor_temporal", "temporal_compression_ratio"):
        return stated
    expansions = prod(one for one in items(vae, "temporal_expansions")[:16] if type(one) is int and one > 0)
    return expansions * _doublings(vae, "spatio_temporal_scaling") * _doublings(vae, "temperal_downsample")
