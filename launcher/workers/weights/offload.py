"""`engine.offload`: weights that wait on the host.

They are copied to the device and then dropped there, never copied back, so the host needs no copy of its own.
"""

from collections.abc import Iterable
from typing import Any

import torch
from accelerate.hooks import ModelHook, add_hook_to_module
from accelerate.utils import send_to_device
from job_file import Job
from pipelines import denoisers
from torch import nn

from weights.layers import KINDS, blocks_of, frozen, stored_layers, widen

HOST = torch.device("cpu")
LARGE_LAYER = 2**25  # weights. Smaller layers outside an encoder's blocks stay on the device.


def encoders(pipeline: Any) -> dict[str, Any]:
    return {name: model for name, model in models(pipeline).items() if "encoder" in name}


def models(pipeline: Any) -> dict[str, Any]:
    return {name: one for name, one in pipeline.components.items() if isinstance(one, nn.Module)}


def waits_on_host(job: Job) -> bool:
    """Of the denoisers."""
    return job.offload not in ("none", "encoder")


class Guest:
    """A module whose parameters are on the device only while it works."""

    def __init__(self, module: nn.Module, device: torch.device) -> None:
        self.device, self.is_there = device, False
        self.slots = [
            (one._parameters, name, tensor if tensor.device == HOST else frozen(tensor.to(HOST)))
            for one in module.modules()
            for name, tensor in one._parameters.items()
            if tensor is not None
        ]
        # A file in float32 would otherwise take twice the room there.
        self.casts = {id(one.stored): one.compute_dtype for one in stored_layers(module) if not one.is_narrow}

    def arrive(self, *_: Any) -> None:
        if not self.is_there:
            copies: dict[int, nn.Parameter] = {}  # tied weights are copied once
            for table, name, tensor in self.slots:
                if id(tensor) not in copies:
                    copy, dtype = tensor.to(self.device), self.casts.get(id(tensor))
                    copies[id(tensor)] = frozen(copy.to(dtype) if dtype else copy)
                table[name] = copies[id(tensor)]
            self.is_there = True

    def leave(self, *_: Any) -> None:
        for table, name, tensor in self.slots:
            table[name] = tensor
        self.is_there = False


class Runs(ModelHook):
    """Pipelines ask this hook where a component runs. A guest first sends the others away."""

    def __init__(
        self, device: torch.device, guest: Guest | None = None, others: Iterable[Guest] = ()
    ) -> None:
        self.execution_device, self.guest, self.others = device, guest, others

    @torch.compiler.disable
    def pre_forward(self, module: nn.Module, *args: Any, **kwargs: Any) -> Any:
        if self.guest and not self.guest.is_there:
            for other in self.others:
                other.leave()
            if self.execution_device.type in ("cuda", "npu"):
                torch.get_device_module(self.execution_device).empty_cache()
            self.guest.arrive()
        return send_to_device(
            (args, kwargs), self.execution_device, skip_keys=getattr(module, "_skip_keys", None)
        )


def distribute(pipeline: Any, job: Job, device: torch.device) -> None:
    """Put every component where `job.offload` wants it."""
    left = models(pipeline)
    if job.offload == "model":
        names = (pipeline.model_cpu_offload_seq or "->".join(left)).split("->")
        kept = pipeline._exclude_from_cpu_offload
        take_turns([left.pop(name) for name in names if name in left and name not in kept], device)
    elif job.offload != "none":
        for name in encoders(pipeline):
            model = left.pop(name)
            large = [one for one in _layers(model) if next(one.parameters()).numel() >= LARGE_LAYER]
            pass_through(model, [*blocks_of(model), *large], device)
        for name in denoisers(pipeline) if waits_on_host(job) else ():
            model = left.pop(name)
            if job.offload == "group":
                by_groups(model, device)
            else:
                pass_through(model, [one for block in blocks_of(model) for one in _layers(block)], device)
    for model in left.values():
        settle(model, device)


def settle(model: nn.Module, device: torch.device, guests: Iterable[Guest] = ()) -> None:
    """Move all but the guests to the device for good, one layer at a time."""
    slots = [slot for guest in guests for slot in guest.slots]
    waiting = {id(table) for table, _, _ in slots}
    for layer in stored_layers(model):
        if id(layer._parameters) not in waiting and not layer.is_narrow:
            widen(layer, device)
    for table, name, _ in slots:
        table[name] = None
    nn.Module.to(model, device)
    for guest in guests:
        guest.leave()


def take_turns(components: list[nn.Module], device: torch.device) -> None:
    guests = [Guest(model, device) for model in components]
    for model, guest in zip(components, guests, strict=True):
        settle(model, device, [guest])
        add_hook_to_module(model, Runs(device, guest, guests))


def pass_through(model: nn.Module, parts: list[nn.Module], device: torch.device) -> None:
    """Each of these parts is on the device only for its own pass."""
    inner = {one for part in parts for one in part.modules() if one is not part}
    guests = {part: Guest(part, device) for part in parts if part not in inner}
    settle(model, device, guests.values())
    for part, guest in guests.items():
        part.register_forward_pre_hook(guest.arrive, prepend=True)
        part.register_forward_hook(guest.leave, always_call=True)
    add_hook_to_module(model, Runs(device))


def by_groups(model: Any, device: torch.device) -> None:
    if not model._supports_group_offloading:
        pass_through(model, list(blocks_of(model)), device)
        return
    # A stream fetches the next block while this one computes. Only those two are ever pinned.
    streams = device.type != "cpu"
    model.enable_group_offload(device, num_blocks_per_group=1, use_stream=streams, low_cpu_mem_usage=True)


def _layers(module: nn.Module) -> list[nn.Module]:
    """torch's own attention reads its output layer's weight without calling that layer."""
    unhooked = {one.out_proj for one in module.modules() if isinstance(one, nn.MultiheadAttention)}
    return [
        one for one in module.modules() if isinstance(one, (*KINDS, nn.Embedding)) and one not in unhooked
    ]


def place_as_stock(pipeline: Any, job: Job, device: torch.device) -> None:
    """For a pipeline that another library wraps, and that expects diffusers' own hooks."""
    if job.offload == "model":
        pipeline.enable_model_cpu_offload(device=device)
    elif job.offload == "sequential" and device.type != "cpu":  # From a CPU to itself, accelerate fails.
        pipeline.enable_sequential_cpu_offload(device=device)
    else:
        pipeline.to(device)
