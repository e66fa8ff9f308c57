"""Give a single file's tensors the names that a diffusers model has for them."""

import re
from typing import Any

import torch
from diffusers.loaders import single_file_model
from job_file import WorkerError
from torch import Tensor
from torch.overrides import TorchFunctionMode

Tensors = dict[str, Tensor]

ALL_IN_ONE = "model.diffusion_model."  # beside it may lie a VAE and text encoders
PREFIXES = (ALL_IN_ONE, "diffusion_model.", "transformer.", "unet.")
WEIGHT_SCALE = re.compile(r"(.+)\.(scale_weight|weight_scale)")
# The layers compute in 16 bits, so their inputs need no scale.
NOT_NEEDED = re.compile(r"(.*\.)?(scale_input|input_scale|scaled_fp8|comfy_quant)")


class AnyWidth(TorchFunctionMode):
    """FLUX's converter cuts a fused matrix at the released model's sizes. This keeps their proportions."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.split and isinstance(args[1], tuple | list) and not (kwargs or {}).get("dim"):
            args = (args[0], [size * len(args[0]) // sum(args[1]) for size in args[1]])
        return func(*args, **(kwargs or {}))


def fitted(model: Any, tensors: Tensors) -> tuple[Tensors, Tensors]:
    """The model's weights, and the scales of those that have one. Refused unless they are all there."""
    own = model.state_dict()
    tensors = _without_prefix(tensors, own)
    scales = _take_scales(tensors)
    if own.keys() - tensors.keys() and tensors.keys() - own.keys():
        tensors, scales = _converted(model, tensors, scales)
    _compare(model, tensors)
    return {key: one for key, one in tensors.items() if key in own}, scales


def _without_prefix(tensors: Tensors, own: Tensors) -> Tensors:
    for prefix in PREFIXES:
        found = {key.removeprefix(prefix): one for key, one in tensors.items() if key.startswith(prefix)}
        if found and not any(key.startswith(prefix) for key in own):
            return found
    return dict(tensors)


def _take_scales(tensors: Tensors) -> Tensors:
    """Take the scales out of a file's tensors. Each becomes a column, with one scale for each row."""
    scales = {}
    for key in list(tensors):
        if found := WEIGHT_SCALE.fullmatch(key):
            name, scale = f"{found[1]}.weight", tensors.pop(key)
            weight = tensors.get(name)
            if weight is None or not weight.is_floating_point() or scale.numel() not in (1, len(weight)):
                raise WorkerError(f"{key} is not one FP8 scale for the tensor or for each row")
            column = scale.float().reshape(-1, *[1] * (weight.dim() - 1))
            scales[name] = column.expand(len(weight), *column.shape[1:]).contiguous()
        elif NOT_NEEDED.fullmatch(key):
            del tensors[key]
        elif re.search(r"\.weight[._]", key):
            raise WorkerError(f"{key} is of a quantised format that cannot be read from a single file")
    return scales


def _converted(model: Any, tensors: Tensors, scales: Tensors) -> tuple[Tensors, Tensors]:
    if not (name := single_file_model._get_single_file_loadable_mapping_class(type(model))):
        return tensors, scales
    convert: Any = single_file_model.SINGLE_FILE_LOADABLE_CLASSES[name]["checkpoint_mapping_fn"]
    prefix = ALL_IN_ONE if name == "UNet2DConditionModel" else ""

    def renamed(given: Tensors) -> Tensors:
        try:
            with AnyWidth():
                checkpoint = {prefix + key: one for key, one in given.items()}
                return dict(convert(checkpoint=checkpoint, config=dict(model.config)))
        except KeyError as error:
            raise WorkerError(f"it lacks {error.args[0]}") from None
        except IndexError:
            raise WorkerError(f"it has none of the blocks of a {name}") from None

    if not scales:
        return renamed(tensors), {}
    # A converter cuts and reorders rows. Each scale follows its row by going the same way.
    ones = {
        key: torch.ones(*one.shape[:1], *[1] * (one.dim() - 1), device=one.device)
        for key, one in tensors.items()
    }
    return renamed(tensors), renamed(ones | scales)


def _compare(model: Any, tensors: Tensors) -> None:
    own, ignored = model.state_dict(), model._keys_to_ignore_on_load_unexpected or ()
    if missing := [key for key, _ in model.named_parameters() if key not in tensors]:
        raise WorkerError(f"it lacks {len(missing)} of the model's {len(own)} tensors, such as {missing[0]}")
    for key, tensor in tensors.items():
        shape = tuple(getattr(tensor, "quant_shape", tensor.shape))
        if key in own and shape != own[key].shape:
            raise WorkerError(f"its {key} is {shape}, and the model's is {tuple(own[key].shape)}")
        is_readable = tensor.is_floating_point() or hasattr(tensor, "quant_type")
        if key in own and own[key].is_floating_point() and not is_readable:
            raise WorkerError(f"its {key} is {tensor.dtype}, which cannot be read from a single file")
        if key not in own and key.endswith(".weight") and not any(re.search(one, key) for one in ignored):
            raise WorkerError(f"it has {key}, which the model lacks")
