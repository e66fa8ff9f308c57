"""cfg parallelism: a step's guided and unguided passes run on two ranks, with no change to the pipeline.

A pipeline that makes both in one batch has the batch halved. One that calls its model twice gets a
promise from the first call. At the second, each rank runs one of the two, and they swap results. A promise
that is used before any second call is kept there and then, on both ranks.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from numbers import Number
from typing import Any

import torch
import torch.distributed as dist
from job_file import RowError, WorkerError
from torch import Tensor
from torch.distributed import ProcessGroup
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_map_only, tree_unflatten

from splits.collectives import all_gather
from splits.promise import Promise

PLAIN = (Tensor, str, Number, type(None))
INPUT_ERRORS = (RowError, ValueError, LookupError, AssertionError)


@dataclass
class Pass:
    run: Callable[[], Any]
    output: Any = None


class Passes:
    """Shares the calls of a pipeline's denoisers between the two ranks of a group."""

    def __init__(self, group: ProcessGroup) -> None:
        self.group = group
        self.waiting: Pass | None = None
        self.halving = False  # while half of a batch is under way

    def call(self, model: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if _keeps_state(args, kwargs):
            return model(*args, **kwargs)
        latents = _latents(args, kwargs)
        if len(latents) > 1:
            return self._in_halves(model, latents, args, kwargs)
        if first := self.waiting:
            self.waiting = None
            second = partial(model, *args, **kwargs)
            first.output, output = self._run_and_swap(second if self.group.rank() else first.run)
            return output
        # The pipeline may write to its tensors before the pass runs.
        args, kwargs = tree_map_only(Tensor, Tensor.clone, (args, kwargs))
        self.waiting = Pass(partial(model, *args, **kwargs))
        return Promise.of(partial(self._output_of, self.waiting))

    def _output_of(self, promised: Pass) -> Any:
        if promised is self.waiting:
            self.waiting = None
            promised.output = promised.run()
        return promised.output

    def _in_halves(self, model: Callable[..., Any], latents: Any, args: Any, kwargs: Any) -> Any:
        def is_batch(value: Any) -> bool:  # Z-Image's batch is a list
            return torch.is_tensor(value) or (isinstance(value, list) and isinstance(latents, list))

        def join(first: Any, second: Any) -> Any:
            return torch.cat([first, second]) if torch.is_tensor(first) else first and first + second

        args, kwargs = tree_map(partial(_half, latents, self.group.rank()), (args, kwargs), is_leaf=is_batch)
        self.halving = True
        try:
            return tree_map(join, *self._run_and_swap(partial(model, *args, **kwargs)), is_leaf=is_batch)
        finally:
            self.halving = False

    def _run_and_swap(self, run: Callable[[], Any]) -> list[Any]:
        """Both ranks' outputs. If either pass refuses its inputs, both ranks do."""
        try:
            leaves, structure = tree_flatten(run())
            # An output that includes the text is as long as its own pass's prompt.
            report: Any = [getattr(one, "shape", None) for one in leaves]
        except INPUT_ERRORS as error:
            report = f"a pass under cfg refuses this input: {type(error).__name__}: {error}"
        reports = [report, report]
        dist.all_gather_object(reports, report, self.group)
        if refusals := [one for one in reports if isinstance(one, str)]:
            raise RowError(refusals[0])
        pairs = [
            self._both(one, shapes) if torch.is_tensor(one) else [one, one]
            for one, *shapes in zip(leaves, *reports, strict=True)
        ]
        return [tree_unflatten(side, structure) for side in zip(*pairs, strict=True)]

    def _both(self, tensor: Tensor, shapes: list[torch.Size]) -> list[Tensor]:
        padded = tensor.new_zeros(1, max(shape.numel() for shape in shapes))
        padded[0, : tensor.numel()] = tensor.flatten()
        rows = all_gather(padded, self.group)
        return [row[: shape.numel()].view(shape) for row, shape in zip(rows, shapes, strict=True)]


def _half(latents: Any, rank: int, value: Any) -> Any:
    """This rank's part of an argument that follows the batch. Any other stays whole."""
    batch = len(latents)
    start, stop = (batch // 2, batch) if rank else (0, batch // 2)
    sizes: Any = value.shape if torch.is_tensor(value) else (len(value),) if isinstance(value, list) else ()
    frames = latents.shape[2] if getattr(latents, "ndim", 0) == 5 else 1
    if sizes and sizes[0] == batch:
        return value[start:stop]
    if len(sizes) > 2 and sizes[0] == batch * frames:  # AnimateDiff repeats the text for each frame.
        return value[start * frames : stop * frames]
    if len(sizes) == 4 and sizes[0] > batch == sizes[1]:  # HiDream stacks the text encoder's layers.
        return value[:, start:stop]
    return value


def _keeps_state(args: Any, kwargs: dict[str, Any]) -> bool:
    """Whether the pass may fill a cache of keys, which both ranks would need in later steps."""
    cached = any("cache" in name and value is not None for name, value in kwargs.items())
    return cached or not all(isinstance(one, PLAIN) for one in tree_leaves((args, kwargs)))


def _latents(args: Any, kwargs: dict[str, Any]) -> Any:
    named = (kwargs[name] for name in ("hidden_states", "sample", "x") if name in kwargs)
    return args[0] if args else next(named, [None])


def check_guider(guider: Any) -> None:
    """Some change the model between its calls, so a promised pass would run on the wrong one."""
    if guider is not None and type(guider).prepare_models.__qualname__ != "BaseGuidance.prepare_models":
        raise WorkerError(f"cfg cannot share the passes of {type(guider).__name__}: use another axis")


def split_passes(models: Iterable[Any], group: ProcessGroup) -> None:
    passes = Passes(group)

    def call(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        return passes.call(partial(torch.nn.Module.__call__, model), *args, **kwargs)

    for model in models:
        # Around the whole call: offloading and caching wrap `forward`, and must wait for the pass too.
        kind = type(model)
        model.__class__ = type(kind.__name__, (kind,), {"__call__": call, "__module__": kind.__module__})
        model.passes = passes
