"""Tensors of the pretended device live on torch's meta device, where they have a shape and no data."""

from __future__ import annotations

import mmap
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._device import DeviceContext
from torch.utils._pytree import tree_leaves, tree_map_only

from deep.guesses import NO_DATA, guess

META = torch.device("meta")
SMALL = 2**20  # elements. A larger tensor gets no memory of its own, even on the host
NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)  # so that it may be larger than this machine's memory
BLANKS = (torch.zeros, torch.empty)
READS = {torch.Tensor.tolist, torch.Tensor.item, torch.Tensor.numpy, torch.Tensor.__bool__}
READS |= {torch.Tensor.__int__, torch.Tensor.__float__, torch.Tensor.__index__, torch.equal, torch.allclose}
# Their results have shapes that depend on the data.
SEARCHES = {torch.nonzero, torch.Tensor.nonzero, torch.unique, torch.Tensor.unique, torch.masked_select}
# Small tables of whole numbers keep their values, on the host: they say which experts a rank holds.
TABLES = {torch.full, torch.arange, torch.tensor}


class OnMeta(TorchFunctionMode):
    """Sends to the meta device what is meant for `kind`, and says that it is on `kind`."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.device = torch.device(kind) if kind == "cpu" else torch.device(kind, 0)
        torch._dynamo.config.disable = True
        torch.compile = lambda model=None, **options: (lambda model: model) if model is None else model
        # `with torch.device(...)` fills in the device after this mode has seen the call.
        start = DeviceContext.__init__
        DeviceContext.__init__ = lambda context, device: start(context, self._placed(device))

    def _placed(self, device: Any) -> Any:
        if isinstance(device, int) or (isinstance(device, str) and device.startswith(self.kind)):
            return META
        return META if isinstance(device, torch.device) and device.type == self.kind else device

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or ())
        name = getattr(func, "__name__", "")
        if name == "__get__":
            return self._attribute(func, args[0])
        if "device" in kwargs:
            kwargs["device"] = self._placed(kwargs["device"])
        kwargs.pop("pin_memory", None)
        if name in (self.kind, "pin_memory", "record_stream") and name != "cpu":
            return args[0].to(META) if name == self.kind else args[0]
        if name in ("normal_", "uniform_") and args and args[0].is_meta:  # torch's own is slow
            return args[0]
        if name == "is_pinned":
            return True
        if name in ("to", "cpu"):
            return self._moved(func, args, kwargs)
        if func in BLANKS and _is_host(kwargs.get("device") or torch.get_default_device()):
            return _untouched_zeros(*args, **kwargs)
        if func in TABLES and kwargs.get("device") == META and _is_table(func(*args, **kwargs)):
            return func(*args, **kwargs | {"device": "cpu"})
        if func in READS or func in SEARCHES or (func is torch.where and len(args) == 1):
            return func(*map(_invented, args), **kwargs)
        if name in ("copy_", "__setitem__") and _is_meta(args[-1]) and not args[0].is_meta:
            guess(NO_DATA)
            return args[0] if name == "copy_" else None
        # .data can't change its kind of device.
        if name == "__set__" and isinstance(args[1], torch.Tensor) and args[1].is_meta != args[0].is_meta:
            return func(args[0], args[1].to(META)) if args[0].is_meta else None
        try:
            return func(*args, **kwargs)
        except RuntimeError:
            if len({one.is_meta for one in tree_leaves(args) if isinstance(one, torch.Tensor)}) < 2:
                raise
        return func(*tree_map_only(torch.Tensor, lambda one: one.to(META), args), **kwargs)

    def _attribute(self, getter: Any, tensor: torch.Tensor) -> Any:
        name = getattr(getter.__self__, "__name__", "")
        if name == "device" and tensor.is_meta:
            return self.device
        return tensor.is_meta if name == f"is_{self.kind}" and name != "is_cpu" else getter(tensor)

    def _moved(self, func: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        tensor, *rest = args
        rest = [one if isinstance(one, bool) else self._placed(one) for one in rest]
        to_host = func is torch.Tensor.cpu or any(map(_is_host, (*rest, kwargs.get("device"))))
        if not (to_host and tensor.is_meta):
            return func(tensor, *rest, **kwargs)
        if tensor.numel() <= SMALL and self.kind != "cpu" and not tensor.is_floating_point():
            return func(_invented(tensor), *rest, **kwargs)
        dtypes = [one for one in (*rest, kwargs.get("dtype")) if isinstance(one, torch.dtype)]
        return tensor.to(*dtypes) if dtypes else tensor


def _is_meta(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.is_meta


def _is_table(tensor: torch.Tensor) -> bool:
    return tensor.dtype in (torch.int32, torch.int64) and tensor.numel() <= 4096


def _is_host(device: object) -> bool:
    return isinstance(device, str | torch.device) and str(device).startswith("cpu")


def _invented(value: Any) -> Any:
    if not _is_meta(value):
        return value
    guess(NO_DATA)
    return _untouched_zeros(value.shape, dtype=value.dtype, device="cpu")


def _untouched_zeros(*size: Any, **options: Any) -> torch.Tensor:
    """The system gives a page of zeros only when it is first used."""
    options.pop("memory_format", None)
    shaped = torch.empty(*size, **options | {"device": META})
    if shaped.numel() <= SMALL:
        return torch.zeros(*size, **options)
    pages = mmap.mmap(-1, shaped.nbytes, flags=mmap.MAP_PRIVATE | NO_RESERVE)
    return torch.frombuffer(pages, dtype=shaped.dtype).view(shaped.shape)


def bytes_of(tensors: Iterable[torch.Tensor]) -> int:
    """Tensors that share their storage count once."""
    storages = {storage._cdata: storage for storage in (one.untyped_storage() for one in tensors)}
    return sum(storage.nbytes() for storage in storages.values())
