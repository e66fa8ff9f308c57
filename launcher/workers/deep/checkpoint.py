"""A checkpoint's tensors without their data, and an account of what a model's own loader does with them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from deep.blame import RefusedError, failure_of

WHERE = "the model's loader, given the checkpoint's headers"
# A layer cannot work without these, as it can without a zero point or a cache's scale.
ESSENTIAL = re.compile(r"(weight|weight_packed|weight_scale|weight_scale_inv|scales)$")
# They need no data, so on the meta device they fail just as on any other.
SHAPE_OPERATIONS = {"narrow", "copy_", "view", "reshape", "split", "chunk", "expand", "transpose", "permute"}
SHOWN = 3


def _storage(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


class Ledger(TorchFunctionMode):
    """While it is entered, it counts what is copied from each tensor and into each parameter."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model
        self.parameters = {
            name: (one, _storage(one)) for name, one in model.named_parameters() if one.numel()
        }
        self.stored: dict[int, tuple[str, torch.Tensor]] = {}
        self.written: Counter[int] = Counter()  # these two count bytes, by storage
        self.taken: Counter[int] = Counter()
        self.target: dict[int, int] = {}
        self.transformed: set[int] = set()
        self.current = ""

    def tensors_in(self, files: Sequence[str]) -> Iterator[tuple[str, torch.Tensor]]:
        for file in sorted(files):
            for name, tensor in _shapes_in(file):
                self.stored[_storage(tensor)] = name, tensor
                self.current = f"{name} {list(tensor.shape)}"
                yield name, tensor
        self.current = ""

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        try:
            result = func(*args, **(kwargs or {}))
        except (RuntimeError, IndexError) as error:
            if name in SHAPE_OPERATIONS and self.current and type(error) is not NotImplementedError:
                raise RefusedError(f"{self.current} does not fit the model: {error}", WHERE) from error
            raise
        if name == "copy_" and isinstance(args[1], torch.Tensor):
            self.written[_storage(args[0])] += args[0].nbytes
            self.taken[_storage(args[1])] += args[1].nbytes
            self.target[_storage(args[1])] = _storage(args[0])
        elif isinstance(result, torch.Tensor) and name != "__get__":
            given = [one for arg in args for one in (arg if isinstance(arg, list | tuple) else [arg])]
            inputs = {_storage(one) for one in given if isinstance(one, torch.Tensor)}
            self.transformed |= inputs - {_storage(result)}
        return result

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        super().__exit__(kind, error, trace)
        # Loaders look names up in a dict, and assert shapes: here a crash is the engine's way to refuse.
        if isinstance(error, Exception) and self.current and not isinstance(error, RefusedError):
            failure = failure_of(error)
            if not failure.doubt:
                raise RefusedError(f"{failure.message}, at {self.current}", failure.where) from error

    def check(self, named: set[str], sharers: int, is_deferred: bool) -> None:
        """Refuse what the engine would accept, and serve garbage from.

        `named` is what the loader says it loaded, and `sharers` the most ranks that can split a tensor.
        A loader that quantises defers its copies, so only its word counts.
        """
        faults = {"lacks weights for": self._missing(named, is_deferred)}
        if not is_deferred:
            faults |= {
                "lacks a part of": self._incomplete(),
                "has more than the model takes of": self._too_large(sharers),
            }
        for fault, names in faults.items():
            if names:
                more = f" and {len(names) - SHOWN} more" if len(names) > SHOWN else ""
                message = f"the checkpoint {fault} {', '.join(names[:SHOWN])}{more}"
                raise RefusedError(f"{message}. The engine would start, and serve garbage", WHERE)

    def _missing(self, named: set[str], is_deferred: bool) -> list[str]:
        return [
            name
            for name, (parameter, storage) in self.parameters.items()
            if named and name not in named and not self.written[storage]
            if parameter.dim() > 1 and (name.endswith("weight") if is_deferred else ESSENTIAL.search(name))
        ]

    def _incomplete(self) -> list[str]:
        """Padding is never written, so each parameter is held against its like in the other layers."""
        borrows = any(getattr(one, "kv_sharing_target_layer_name", None) for one in self.model.modules())
        kinds = {
            name: (re.sub(r"\d+", "", name), parameter.shape, parameter.dtype)
            for name, (parameter, storage) in self.parameters.items()
            if self.written[storage] and ESSENTIAL.search(name) and not (borrows and "qkv" in name)
        }
        written = {name: self.written[self.parameters[name][1]] for name in kinds}
        most = {kinds[name]: written[name] for name in sorted(kinds, key=written.__getitem__)}
        return [
            name for name in kinds if written[name] < min(most[kinds[name]], self.parameters[name][0].nbytes)
        ]

    def _too_large(self, sharers: int) -> list[str]:
        """A loader cuts its share out of a tensor, and does not look at what is left over."""
        layers = {
            storage for name, (_, storage) in self.parameters.items() if not re.search("emb|head", name)
        }
        return [
            f"{name} {list(tensor.shape)}"
            for storage, (name, tensor) in self.stored.items()
            if self.target.get(storage) in layers and storage not in self.transformed
            if tensor.dim() > 1
            and name.endswith("weight")
            and 0 < self.taken[storage] * sharers < tensor.nbytes
        ]


def _shapes_in(file: str) -> Iterator[tuple[str, torch.Tensor]]:
    if not file.endswith(".safetensors"):
        yield from torch.load(file, map_location="meta", mmap=True, weights_only=True).items()
        return
    from safetensors import safe_open
    from safetensors.torch import _getdtype

    with safe_open(file, framework="numpy") as opened:
        for name in opened.keys():  # noqa: SIM118
            header = opened.get_slice(name)
            yield name, torch.empty(header.get_shape(), dtype=_getdtype(header.get_dtype()), device="meta")
