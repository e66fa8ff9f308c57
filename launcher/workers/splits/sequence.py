"""Ulysses and ring: hooks that split a transformer's tokens, and gather them, where its plan says."""

import inspect
import re
from functools import partial
from typing import Any

import torch
from diffusers.models._modeling_parallel import ContextParallelOutput
from job_file import RowError, WorkerError
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.nn import Module
from torch.utils._pytree import tree_map_only

from splits.kernels import exchange_in
from splits.shares import IMAGE, TEXT, Shares
from splits.token_plans import STREAMS, FirstTokens, TokenPlan, token_plan


def split_sequence(model: Any, mesh: DeviceMesh) -> None:
    """Spread the model's tokens over the mesh's `ring` and `ulysses` dimensions."""
    name, plan = type(model).__name__, token_plan(type(model))
    if plan is None:
        raise WorkerError(f"there is no plan for Ulysses or ring on {name}: use dp")
    if reason := _ruled_out(plan, model.config):
        raise WorkerError(f"{name} {reason}")
    layers = [one for path, one in model.named_modules() if path.rpartition(".")[2] in plan.exchanging]
    if not layers:
        raise WorkerError(f"{name} has no attention layer that Ulysses and ring know: use dp")
    shares = model.shares = Shares(mesh.get_group("ulysses"), mesh.get_group("ring"), plan.order)

    def begin_pass(_module: Module, _args: Any, kwargs: dict[str, Any]) -> None:
        if reason := _ruled_out(plan, kwargs):
            raise RowError(f"{name} {reason}")
        shares.lengths, shares.apart = {}, False

    model.register_forward_pre_hook(begin_pass, with_kwargs=True)
    for pattern, point in [*(plan.points or model._cp_plan).items(), *plan.added.items()]:
        for module in _modules_at(model, pattern):
            _hook(module, point, shares)
    for layer in layers:
        exchange_in(layer, shares)


def _ruled_out(plan: TokenPlan, values: Any) -> str | None:
    found = [f"{key}={value}" for key, value in plan.not_with.items() if values.get(key) == value]
    return f"has no Ulysses or ring with {found[0]}: use dp or tp" if found else None


def _modules_at(model: Module, pattern: str) -> list[Module]:
    if pattern.endswith(".-1"):
        return _modules_at(model, pattern.replace("-1", "*"))[-1:]
    matches = re.compile(re.escape(pattern).replace(r"\*", "[^.]*")).fullmatch
    return [module for path, module in model.named_modules() if matches(path)]


def _hook(module: Module, point: Any, shares: Shares) -> None:
    if isinstance(point, ContextParallelOutput):
        module.register_forward_hook(partial(_gather, shares, point.gather_dim))
    elif all(isinstance(key, int) for key in point):
        module.register_forward_hook(partial(_split_outputs, shares, point))
    else:
        names = list(inspect.signature(type(module).forward).parameters)[1:]
        module.register_forward_pre_hook(partial(_split_inputs, shares, point, names), with_kwargs=True)


@torch.compiler.disable
def _split_inputs(
    shares: Shares, point: dict[str, Any], names: list[str], _module: Module, args: Any, kwargs: Any
) -> Any:
    def split(name: str, value: Any) -> Any:
        if name not in point:
            return value
        if name in STREAMS:
            shares.lengths[STREAMS[name]], shares.apart = value.shape[point[name].split_dim], True
        return _share(shares, point[name], value)

    return (
        (*[split(name, value) for name, value in zip(names, args, strict=False)], *args[len(names) :]),
        {name: split(name, value) for name, value in kwargs.items()},
    )


def _split_outputs(shares: Shares, point: dict[int, Any], _module: Module, _args: Any, output: Any) -> Any:
    return tuple(_share(shares, point[at], one) if at in point else one for at, one in enumerate(output))


def _share(shares: Shares, how: Any, value: Any) -> Any:
    if isinstance(how, FirstTokens):
        return value and shares.own_among(value, shares.lengths[IMAGE])

    def take(tensor: Tensor) -> Tensor:
        # Such as a timestep, which may be one for the picture or one for each token.
        return shares.take(tensor, how.split_dim) if how.expected_dims in (None, tensor.ndim) else tensor

    return tree_map_only(Tensor, take, value)


@torch.compiler.disable
def _gather(shares: Shares, dim: int, _module: Module, _args: Any, output: Any) -> Any:
    def whole(share: Tensor, stream: str) -> Tensor:
        return shares.gather(share, dim).narrow(dim, 0, shares.lengths[stream]).contiguous()

    shares.apart = False
    return tuple(map(whole, output, (IMAGE, TEXT))) if isinstance(output, tuple) else whole(output, IMAGE)
