"""A CUDA card that is really the CPU. Its tensors say that they are on it, and refuse to meet the host's."""

import contextlib
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CARD, HOST = torch.device("cuda", 0), torch.device("cpu")
# These take tensors from either side.
MIXING = ("copy_", "__set__", "_has_compatible_shallow_copy_type", "expand_as", "view_as", "__setitem__")


def is_on_card(tensor):
    return getattr(tensor.untyped_storage(), "on_card", False)


def tensors_in(value):
    return [one for one in tree_leaves(value) if type(one) in (torch.Tensor, torch.nn.Parameter)]


def put(value, on_card):
    for tensor in tensors_in(value):
        tensor.untyped_storage().on_card = on_card
    return value


class PretendCard(TorchFunctionMode):
    def __torch_function__(self, func, _types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        given = tensors_in((args, kwargs))
        there = any(map(is_on_card, given))
        if name == "__get__":
            answers = {"device": CARD, "is_cuda": True, "is_cpu": False} if there else {}
            field = getattr(func.__self__, "__name__", "")
            return answers[field] if field in answers else func(*args)
        if name in ("to", "type_as", "cpu") and given:
            return self.move(func, name, args, kwargs)
        if name == "pin_memory":
            return args[0].clone()
        if kwargs.get("device") is not None:
            to_card = torch.device(kwargs["device"]).type == "cuda"
            made = func(*args, **kwargs | ({"device": HOST} if to_card else {}))
            return put(made.clone() if given and to_card != there else made, to_card)
        if there and name == "numpy":
            raise TypeError("a tensor on the card cannot become an array")
        at_home = [one for one in given if one.ndim and not is_on_card(one)]
        if name == "__getitem__" and given and is_on_card(given[0]):
            at_home = []  # Indices may be on the host.
        if at_home and (there or "c10d_functional" in str(func)) and name not in MIXING:
            raise RuntimeError(f"{name} was given a tensor of the host's, of shape {tuple(at_home[0].shape)}")
        result = func(*args, **kwargs)
        return put(result, True) if there and name != "copy_" else result

    def move(self, func, name, args, kwargs):
        tensor, *rest = args
        if name == "cpu":
            device, dtype = HOST, None
        elif other := tensors_in(rest):
            device, dtype = CARD if is_on_card(other[0]) else HOST, other[0].dtype
        else:
            options = {key: value for key, value in kwargs.items() if key != "copy"}
            device, dtype, *_ = torch._C._nn._parse_to(*rest, **options)
        if device is not None and device.type == "meta":
            return func(*args, **kwargs)
        to_card = is_on_card(tensor) if device is None else device.type == "cuda"
        copy = kwargs.get("copy", False) or to_card != is_on_card(tensor)
        return put(tensor.to(dtype or tensor.dtype, copy=copy), to_card)


@contextlib.contextmanager
def pretending():
    streams = {name: mock.MagicMock() for name in ("Stream", "stream", "current_stream", "synchronize")}
    with mock.patch.multiple(torch.cuda, **streams), PretendCard():
        yield CARD
