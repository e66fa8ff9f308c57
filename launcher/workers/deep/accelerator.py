"""What torch says of any pretended device: it is there and empty, and its streams do nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import torch
import torch._dynamo  # before the pretence, or it takes functions that only a build for the device has

from deep import guesses

_device: dict[str, Any] = {}  # that of the question in hand

IDLE = """
    init _lazy_init synchronize empty_cache set_device set_device_index set_stream manual_seed manual_seed_all
    reset_peak_memory_stats reset_max_memory_allocated empty_host_cache set_per_process_memory_fraction
"""
ZERO = """
    current_device current_device_index memory_allocated memory_reserved max_memory_allocated
    max_memory_reserved is_current_stream_capturing is_initialized
"""
STREAMS = "current_stream default_stream stream device device_index graph_pool_handle"


class Inert:
    """A stream, an event or a context that does nothing."""

    cuda_stream = npu_stream = 0

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    def __enter__(self) -> Inert:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def __getattr__(self, name: str) -> type[Inert]:
        if name.startswith("__"):
            raise AttributeError(name)
        return Inert


def become(device: dict[str, Any]) -> None:
    if device != _device:
        _device.update(device)
        guesses.forget_the_device()


def fact(name: str) -> Any:
    guesses.guess(guesses.DEVICE)
    return _device[name]


def name(*args: object) -> str:
    return str(fact("name"))


def memory() -> int:
    return int(fact("memory_gib") * 2**30)


def pretend(module: ModuleType, count: Callable[[], int], own: Mapping[str, Callable[..., Any]]) -> None:
    """`module` is torch.cuda or its like, and `own` the functions that are particular to it."""
    answers: dict[str, Callable[..., Any]] = {
        **dict.fromkeys(IDLE.split(), lambda *args, **kwargs: None),
        **dict.fromkeys(ZERO.split(), lambda *args, **kwargs: 0),
        **dict.fromkeys(("mem_get_info", "get_memory_info"), lambda *args, **kwargs: (memory(), memory())),
        "memory_stats": lambda *args, **kwargs: defaultdict(int),
        "device_count": count,
        "get_device_name": name,
        "is_available": lambda: True,
    }
    answers |= {kind: type(kind, (Inert,), {}) for kind in (*STREAMS.split(), "Stream", "Event")}
    vars(module).update({key: _distinct(value) for key, value in (answers | dict(own)).items()})
    if general := getattr(torch, "accelerator", None):
        vars(general).update({key: _distinct(answers[key]) for key in answers if hasattr(general, key)})
    torch.Event, torch.Stream = answers["Event"], answers["Stream"]


def _distinct(answer: Callable[..., Any]) -> Callable[..., Any]:
    """torch.compile refuses to know one function under two names."""
    return answer if isinstance(answer, type) else lambda *args, **kwargs: answer(*args, **kwargs)
