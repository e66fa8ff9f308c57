"""Cut a miniature from a checkpoint's own configs. No file of weights is read."""

import re
from typing import Any
from unittest import mock

import diffusers
import torch
import transformers
from diffusers.pipelines.pipeline_loading_utils import simple_get_class_obj

from miniature.parts import with_lively_decoder

BLOCKS = 2
BLOCK_COUNT = re.compile(r"(num|n)_(\w+_)?(layers|blocks)|depth")
NARROW = {"intermediate_size": 64, "d_ff": 64, "d_kv": 16}


def cut_models(index: dict[str, Any], source: str, dtype: torch.dtype) -> dict[str, Any]:
    """Each component of a model_index.json that has weights."""
    models: dict[str, Any] = {}
    for name, entry in index.items():
        if name.startswith("_") or not isinstance(entry, list) or entry[0] is None:
            continue
        kind = simple_get_class_obj(*entry)
        if name == "safety_checker":  # With random weights, it would black out pictures.
            models[name] = None
        elif issubclass(kind, diffusers.ModelMixin):
            config = kind.load_config(source, subfolder=name)
            # Some models leave a weight as it was allocated, which would differ between ranks.
            with mock.patch.object(torch, "empty", torch.zeros):
                models[name] = with_lively_decoder(kind.from_config(shallow(config)))
        elif issubclass(kind, transformers.PreTrainedModel):
            config = kind.config_class.from_pretrained(source, subfolder=name)
            models[name] = kind._from_config(narrow(config), dtype=dtype)
    return models


def shallow(config: dict[str, Any]) -> dict[str, Any]:
    """The same heads and widths, so the kernels and the exchanges meet the real shapes, in a few blocks."""
    cut = {name: value for name, value in config.items() if name != "quantization_config"}
    counts = [name for name, value in cut.items() if BLOCK_COUNT.fullmatch(name) and isinstance(value, int)]
    cut |= {name: min(cut[name], BLOCKS) for name in counts}
    for name, value in cut.items():
        numbers = value if name.endswith("_layers") and isinstance(value, list) else []
        if numbers and max(numbers) < config.get("num_layers", 0):  # those of its own special blocks
            cut[name] = [number for number in numbers if number < BLOCKS]
    if "transformer_layers_per_block" in cut:  # a UNet
        cut |= {"transformer_layers_per_block": 1, "reverse_transformer_layers_per_block": None}
    return cut


def narrow(config: Any) -> Any:
    """Pipelines pick an encoder's layers by number, so it keeps them all, and their insides shrink."""
    for name, most in NARROW.items():
        if isinstance(vars(config).get(name), int):
            setattr(config, name, min(getattr(config, name), most))
    vars(config).pop("quantization_config", None)
    for name in config.sub_configs:
        if (inner := getattr(config, name, None)) is not None:
            narrow(inner)
    return config
