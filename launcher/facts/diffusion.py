"""From a diffusers config to a shape."""

import re

from launcher.core.shape import DiffusionShape
from launcher.facts.fields import Config, count, items, section, word

FAMILY_OF_CLASS = {r"Flux(?!2)": "flux", r"QwenImage(?!2)": "qwen-image", r"SD3|StableDiffusion3": "sd3"}
# GiB at 16 bits of what surrounds the transformer in each family's released pipelines.
COMPANIONS_GIB = {
    "flux": {"text_encoder": 0.23, "text_encoder_2": 8.87, "vae": 0.16},
    "qwen-image": {"text_encoder": 15.45, "vae": 0.24},
    "sd3": {"text_encoder": 0.23, "text_encoder_2": 1.29, "text_encoder_3": 8.87, "vae": 0.16},
}
SMALLEST_RELEASED_WIDTH = 1536
# Weights in a block, in squares of the model's width.
DOUBLE_BLOCK, SINGLE_BLOCK, SECOND_ATTENTION = 36, 15, 7


def is_diffusion(config: Config) -> bool:
    return "_class_name" in config


def diffusion_family(config: Config) -> str:
    name = word(config, "_class_name") or ""
    return next((family for pattern, family in FAMILY_OF_CLASS.items() if re.match(pattern, name)), "other")


def diffusion_shape(config: Config, measured_gib: dict[str, float]) -> DiffusionShape | None:
    """From the transformer's config. Sizes come from the files where there are any."""
    heads, head_dim = count(config, "num_attention_heads"), count(config, "attention_head_dim")
    double, single = count(config, "num_layers"), count(config, "num_single_layers") or 0
    if not (heads and head_dim and double):
        return None
    weights = measured_gib if "transformer" in measured_gib else {}
    family, width = diffusion_family(config), heads * head_dim
    if not weights and family in COMPANIONS_GIB:
        squares = double * DOUBLE_BLOCK + single * SINGLE_BLOCK
        squares += len(items(config, "dual_attention_layers")) * SECOND_ATTENTION
        weights = {"transformer": squares * width**2 * 2 / 2**30}
        weights |= COMPANIONS_GIB[family] if width >= SMALLEST_RELEASED_WIDTH else {}
    quantized = bool(section(config, "quantization_config"))
    stated = config.get("guidance_embeds")
    guidance_input = stated if isinstance(stated, bool) else None
    return DiffusionShape(heads, head_dim, double + single, single, weights, quantized, guidance_input)
