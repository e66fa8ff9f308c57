"""Load the large components without casting them, so that all ranks share the pages of their files.

Where a file has the run's number format, the libraries' own loaders already do that.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from accelerate import init_empty_weights
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from weights.files import variant_of
from weights.layers import FP8, KINDS, frozen, keep_reported_dtype, store

State = dict[str, Tensor]


def load_mapped(folder: Path, library: str, name: str, dtype: torch.dtype, variant: str | None) -> Any:
    """One component, or None where the pipeline's own loader should have it."""
    kind = getattr({"diffusers": diffusers, "transformers": transformers}.get(library), name, None)
    variant = variant if any(variant_of(path) == variant for path in folder.glob("*")) else None
    state = _tensors(folder, variant)
    if kind is None or _formats(state) <= {dtype}:
        return None
    if issubclass(kind, diffusers.ModelMixin):
        return _diffusers_model(kind, folder, state, dtype)
    if issubclass(kind, transformers.PreTrainedModel):
        return _transformers_model(kind, folder, state, dtype, variant)
    return None


def assign(model: Any, state: State, dtype: torch.dtype, in_float32: Collection[str] = ()) -> None:
    """Fill an empty model. Modules named in `in_float32` get that format."""
    for key in model.state_dict().keys() & state.keys():
        owner, _, name = key.rpartition(".")
        layer, tensor = model.get_submodule(owner), state[key]
        wanted = torch.float32 if any(f".{part}." in f".{key}." for part in in_float32) else dtype
        wanted = wanted if tensor.is_floating_point() else tensor.dtype
        if name == "weight" and isinstance(layer, KINDS) and tensor.dtype != wanted:
            store(layer, tensor, wanted)
        else:
            setattr(
                layer, name, frozen(tensor.to(wanted)) if name in layer._parameters else tensor.to(wanted)
            )


def _tensors(folder: Path, variant: str | None) -> State:
    """Nothing is read until it is used."""
    for stem in ("diffusion_pytorch_model", "model"):
        files = [path for path in sorted(folder.glob(f"{stem}*.safetensors")) if variant_of(path) == variant]
        if len({path.name.partition("-of-")[2] for path in files}) == 1:  # else it holds several saves
            with suppress(SafetensorError):  # The pipeline's own loader says what is wrong with the file.
                return {key: tensor for path in files for key, tensor in load_file(path).items()}
    return {}


def _formats(state: State) -> set[torch.dtype]:
    return {tensor.dtype for tensor in state.values() if tensor.is_floating_point()}


def _fills(state: State, model: Any) -> bool:
    return all(key in state and state[key].shape == one.shape for key, one in model.named_parameters())


def _diffusers_model(kind: Any, folder: Path, state: State, dtype: torch.dtype) -> Any:
    config = kind.load_config(folder)
    if config.get("quantization_config"):
        return None
    before = kind._set_default_torch_dtype(dtype)  # for the buffers that it computes
    try:
        with init_empty_weights():
            model = kind.from_config(config)
    finally:
        torch.set_default_dtype(before)
    if not _fills(state, model):
        return None
    assign(model, state, dtype, model._keep_in_fp32_modules or ())
    keep_reported_dtype(model, dtype)
    return model.eval()


def _transformers_model(
    kind: Any, folder: Path, state: State, dtype: torch.dtype, variant: str | None
) -> Any:
    config, formats = kind.config_class.from_pretrained(folder), _formats(state)
    if getattr(config, "quantization_config", None):
        return None
    with init_empty_weights():
        model = kind._from_config(config, dtype=dtype)
    model.tie_weights()
    if len(formats) == 1 and not formats & set(FP8):
        # transformers renames the tensors of many models as it loads them.
        loaded = kind.from_pretrained(folder, dtype=formats.pop(), variant=variant)
        state = loaded.state_dict()
        model.generation_config = getattr(loaded, "generation_config", None)
    elif model.can_generate():
        return None
    if not _fills(state, model):
        return None
    in_float32 = set(getattr(model, "_keep_in_fp32_modules_strict", None) or ())
    in_float32.update(model._keep_in_fp32_modules or () if dtype == torch.float16 else ())
    assign(model, state, dtype, in_float32)
    keep_reported_dtype(model, dtype)
    model.tie_weights()
    return model.eval()
