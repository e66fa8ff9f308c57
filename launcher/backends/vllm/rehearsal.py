"""The same layout with dummy weights and few layers."""

from typing import Any

from launcher.backends.vllm.settings import section, whole
from launcher.config.edit import merged
from launcher.core.backend import Args
from launcher.core.launch import Launch
from launcher.core.shape import LanguageShape

LAYER_COUNT_KEYS = ("num_hidden_layers", "n_layer", "num_layers", "n_layers")
# These keep their text model in text_config. Transformers moves it there even where config.json is flat.
WITH_TEXT_CONFIG = ("qwen2_vl", "qwen2_5_vl", "llava", "mistral3", "kimi_vl", "kimi_k25")
# Layers of these models point at each other by index, so none can be left out.
FIXED_DEPTH_KEYS = ("num_kv_shared_layers", "cross_attention_layers", "block_configs", "linear_attn_config")


def rehearsal_args(launch: Launch) -> tuple[Args, str]:
    """`engine.args` for a rehearsal, and what they mean in words."""
    args, shape = launch.args | {"load-format": "dummy"}, launch.language
    if not (shape and shape.layers) or "VLLM_PP_LAYER_PARTITION" in launch.spec.env:
        return args, "dummy weights"
    layers = _fewest_layers(shape, launch.parallel.pp)
    key = next((key for key in LAYER_COUNT_KEYS if key in shape.config), None)
    nested = (
        shape.model_type in WITH_TEXT_CONFIG or shape.config.get("model_type") == f"{shape.model_type}_text"
    )
    flat = shape.config.get("model_type") == shape.model_type
    # Earlier releases put the overrides in place of a nested config, not into it.
    reachable = launch.uses("vllm>=0.11.1") if nested else flat and launch.uses("vllm>=0.6.4")
    if not key or not reachable or layers >= shape.layers or any(map(shape.config.get, FIXED_DEPTH_KEYS)):
        return args, "dummy weights"
    smaller = {key: layers} | {name: kinds[:layers] for name, kinds in _per_layer(shape).items()}
    overrides = {"text_config": smaller} if nested else smaller
    args["hf-overrides"] = merged(overrides, section(launch, "hf-overrides"))
    return args, f"dummy weights and {layers} of {shape.layers} layers"


def _per_layer(shape: LanguageShape) -> dict[str, Any]:
    """The settings that have one entry for each layer, such as layer_types."""
    return {
        name: value
        for name, value in shape.config.items()
        if (isinstance(value, list) or (isinstance(value, str) and name.endswith("pattern")))
        and len(value) == shape.layers
    }


def _fewest_layers(shape: LanguageShape, stages: int) -> int:
    """Enough to hold every kind of layer, and a whole period of the pattern on each pipeline stage."""
    dense = whole(shape.config.get("first_k_dense_replace")) or 0
    period = max(
        whole(shape.config.get(key)) or 1
        for key in ("full_attention_interval", "attn_layer_period", "decoder_sparse_step")
    )
    for kinds in _per_layer(shape).values():
        names = [str(kind) for kind in kinds]
        period = max(period, *(names.index(name) + 1 for name in set(names)))
    return max(2, dense + period * stages)
