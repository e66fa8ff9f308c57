"""The flags of a rehearsal: the same layout, with few layers and no download of weights."""

import re
from typing import Any

from launcher.backends.vllm.settings import section, speculation, whole
from launcher.config.edit import flattened, merged
from launcher.core.backend import Args
from launcher.core.launch import Launch
from launcher.core.shape import LanguageShape

LAYER_COUNT_KEYS = ("num_hidden_layers", "n_layer", "num_layers", "n_layers")
# These keep their text model in text_config. Transformers moves it there even where config.json is flat.
WITH_TEXT_CONFIG = ("qwen2_vl", "qwen2_5_vl", "llava", "mistral3", "kimi_vl", "kimi_k25")
# Layers of these models point at each other by index, so none can be left out.
FIXED_DEPTH_KEYS = ("num_kv_shared_layers", "cross_attention_layers", "block_configs", "linear_attn_config")
# Other drafts, such as EAGLE 3, read the outputs of layers in the middle of the model.
SELF_CONTAINED_DRAFT = re.compile(r"ngram|suffix|mtp|draft_model|medusa|eagle$")


def rehearsal_args(launch: Launch) -> Args:
    args, shape = launch.args | {"load-format": "dummy"}, launch.language
    args.pop("model-loader-extra-config", None)  # the dummy loader refuses any
    layers = kept_layers(launch)
    if not shape or not layers or layers == shape.layers:
        return args
    key = next(key for key in LAYER_COUNT_KEYS if key in shape.config)
    smaller = {key: layers} | {name: kinds[:layers] for name, kinds in _per_layer(shape).items()}
    overrides = {"text_config": smaller} if _is_nested(shape) else smaller
    return args | {"hf-overrides": merged(section(launch, "hf-overrides"), overrides)}


def kept_layers(launch: Launch) -> int | None:
    """None where the model's depth is not known. A depth in the user's --hf-overrides stands."""
    shape = launch.language
    if not (shape and shape.layers):
        return None
    # Earlier releases put the overrides in place of a nested config, not into it.
    flat = shape.config.get("model_type") == shape.model_type
    reachable = launch.uses("vllm>=0.11.1") if _is_nested(shape) else flat and launch.uses("vllm>=0.6.4")
    draft, overrides = speculation(launch), flattened(section(launch, "hf-overrides"))
    fixed = (
        any(path.endswith(LAYER_COUNT_KEYS) and value == shape.layers for path, value in overrides.items())
        or any(map(shape.config.get, FIXED_DEPTH_KEYS))
        or launch.variable("VLLM_PP_LAYER_PARTITION")
        or (draft and not SELF_CONTAINED_DRAFT.search(str(draft.get("method") or draft.get("model"))))
    )
    if fixed or not reachable or not any(key in shape.config for key in LAYER_COUNT_KEYS):
        return shape.layers
    return min(shape.layers, _fewest_layers(shape, launch.parallel.pp))


def _is_nested(shape: LanguageShape) -> bool:
    return (
        shape.model_type in WITH_TEXT_CONFIG or shape.config.get("model_type") == f"{shape.model_type}_text"
    )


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
