"""A pipeline's components on the meta device, through the loaders of diffusers and transformers."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import diffusers
import safetensors
import torch
import transformers
from safetensors.torch import _getdtype
from torch.utils._device import DeviceContext

from deep.blame import RefusedError
from deep.checkpoint import SHOWN, WHERE
from deep.guesses import PretenceError
from deep.meta import OnMeta
from deep.trial import Trial

# A text encoder's checkpoint may do without these, since only its hidden states are used.
UNUSED = re.compile(r"(^|\.)(lm_head|visual|vision_tower|vision_model|multi_modal_projector)\.")
_open = safetensors.safe_open


class Headers:
    """In place of safetensors' safe_open: each tensor has its shape and type, and no data."""

    def __init__(self, file: str, *args: object, **kwargs: object) -> None:
        with _open(file, framework="numpy") as opened:
            self.slices = {name: _Slice(opened.get_slice(name)) for name in opened.keys()}  # noqa: SIM118
            self.metadata = (opened.metadata() or {}).copy
        self.keys = self.offset_keys = lambda: list(self.slices)
        self.get_slice = self.slices.__getitem__

    def __enter__(self) -> Headers:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def get_tensor(self, name: str) -> torch.Tensor:
        return self.slices[name][...]

    def get_tensors(self) -> dict[str, torch.Tensor]:
        return {name: self.get_tensor(name) for name in self.slices}


class _Slice:
    def __init__(self, header: Any) -> None:
        shape, dtype = header.get_shape(), header.get_dtype()
        self.get_shape, self.get_dtype = lambda: shape, lambda: dtype

    def __getitem__(self, index: Any) -> torch.Tensor:
        return torch.empty(self.get_shape(), dtype=_getdtype(self.get_dtype()), device="meta")[index]


def read_only_headers() -> None:
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("safe_open") is _open:
            vars(module).update(safe_open=Headers)
    load = torch.load
    torch.load = lambda file, *args, **kwargs: load(file, map_location="meta", weights_only=True)
    # Else transformers reads whole files from some mounts, and in threads that the meta device misses.
    transformers.modeling_utils._is_on_hf_mount = lambda path: False
    os.environ["HF_DEACTIVATE_ASYNC_LOAD"] = "1"


def pretend(has_weights: bool, trial: Trial, strict: bool = True, knows_encoders: bool = True) -> None:
    """From now on `from_pretrained` takes a checkpoint's headers, or builds from the config alone.

    `strict` is for a pipeline that is known to need its components whole. Others may load a part on purpose.
    Without `knows_encoders`, that goes for its encoders.
    """
    read_only_headers()

    def replace_loader(owner: Any) -> None:
        load = owner.from_pretrained.__func__

        def load_on_meta(kind: Any, source: str, *args: Any, **options: Any) -> Any:
            folder = Path(source, options.get("subfolder") or "")
            if not has_weights or _config_in(folder).get("quantization_config"):
                return from_config(kind, folder, options.get("dtype") or options.get("torch_dtype"), trial)
            is_strict = strict and (knows_encoders or issubclass(kind, diffusers.ModelMixin))
            loading = partial(load, kind, source, *args, **options)
            # OnMeta would go on redirecting `with torch.device("cpu")`, which a device mesh needs.
            with mock.patch.object(DeviceContext, "__init__", DeviceContext.__init__), OnMeta("cpu"):
                return _matched(loading, folder.name, trial) if is_strict else loading()

        owner.from_pretrained = classmethod(load_on_meta)

    for owner in (diffusers.ModelMixin, transformers.PreTrainedModel):
        replace_loader(owner)


def _config_in(folder: Path) -> dict[str, Any]:
    file = folder / "config.json"
    return json.loads(file.read_text(encoding="utf-8-sig")) if file.is_file() else {}


def from_config(kind: Any, folder: Path, dtype: torch.dtype | None, trial: Trial) -> Any:
    """A quantiser needs the data, so a quantised component is built plain, and is not counted."""
    if not (config := _config_in(folder)):
        raise PretenceError(f"the config of the {folder.name} is not on this machine")
    with torch.device("meta"):
        if issubclass(kind, diffusers.ModelMixin):
            model = torch.nn.Module.to(kind.from_config(config), dtype or torch.get_default_dtype())
        else:
            own = kind.config_class.from_pretrained(folder)
            model = kind._from_config(own, dtype=dtype or own.dtype)
    # Transformers keeps a few layers, such as T5's widest, from overflowing in float16.
    widened = (getattr(model, "_keep_in_fp32_modules", None) or ()) if dtype == torch.float16 else ()
    for name, layer in model.named_modules():
        if name.rpartition(".")[2] in widened:
            layer.float()
    if config.get("quantization_config"):
        model.stands_in = True
        trial.left_out.append(f"the weights of the {folder.name}, which are quantised")
    return model


def _matched(load: Callable[..., Any], name: str, trial: Trial) -> Any:
    model, found = load(output_loading_info=True, ignore_mismatched_sizes=True)
    _refuse_a_mismatch(model, found, name)
    if unknown := sorted(found["unexpected_keys"]):
        trial.left_out.append(f"{_listed(unknown)} of the {name}'s checkpoint, which the loader ignores")
    return model


def _refuse_a_mismatch(model: torch.nn.Module, found: dict[str, Any], name: str) -> None:
    """`found` is the loader's own account, after its renaming and tying. It only warns of most faults."""
    weights = dict(model.named_parameters(remove_duplicate=False))
    layers = {key.rpartition(".")[0] for key in weights if key.endswith(".weight")}
    # A text encoder may be cut short on purpose, to skip its last layers.
    kinds = {_unnumbered(key) for key in weights} if isinstance(model, diffusers.ModelMixin) else set()
    faults = {
        "has another shape for {}, so it would not load": [
            f"{key} ({list(stored)}, not {list(built)})" for key, stored, built in found["mismatched_keys"]
        ],
        "lacks weights for {}, so there would be a wrong picture or none": [
            key for key in found["missing_keys"] if key in weights and not UNUSED.search(key)
        ],
        # Such as a layer's scales, or more blocks than the config has.
        "holds {}, which the loader would drop, so the picture would be wrong": [
            key
            for key in found["unexpected_keys"]
            if key.rpartition(".")[0] in layers or _unnumbered(key) in kinds
        ],
    }
    for fault, keys in faults.items():
        if keys:
            raise RefusedError(f"the {name}'s checkpoint {fault.format(_listed(sorted(keys)))}", WHERE)


def _unnumbered(key: str) -> str:
    return re.sub(r"\.\d+\.", ".", key)


def _listed(names: list[str]) -> str:
    return ", ".join(names[:SHOWN]) + f" and {len(names) - SHOWN} more" * (len(names) > SHOWN)


def sizes(parts: dict[str, Any]) -> dict[str, int]:
    """The bytes that this rank holds of each component. One that the pipeline does without has none."""
    return {
        name: 0 if part is None else _local_bytes(part)
        for name, part in parts.items()
        if part is None or (isinstance(part, torch.nn.Module) and not getattr(part, "stands_in", False))
    }


def _local_bytes(model: torch.nn.Module) -> int:
    tensors = {id(one): one for one in model.state_dict(keep_vars=True).values() if torch.is_tensor(one)}
    return sum(one.nbytes for one in tensors.values())
