"""A pretended Ascend device. The real torch_npu is never imported: it needs CANN, and opens the driver."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from deep import accelerator
from deep.guesses import PretenceError, Unknown, guess

# Packages that call CANN. Each is replaced, whether it is installed or not.
OF_CANN = ("torch_npu", "torchair", "npugraph_ex", "acl", "fla_npu", "triton.language.extra.cann")
# These call it too, but a machine may well lack them. Each is replaced only where it is installed.
OPTIONAL = """
    cann_ops_nn cann_ops_transformer custom_ops flash_attn_npu_3 flash_attn_npu_v3 memcache_hybrid
    memfabric_hybrid mindiesd mooncake tile_kernels tilelang xlite
"""
# torch_npu's numbers for the parts (SocVersion in its NpuVariables.h), and for a part of each series.
SOC_OF_PART = {"910B1": 220, "910B2": 221, "910B2C": 222, "910B3": 223, "910B4": 224, "910B4-1": 225}
SOC_OF_SERIES = {"910": 102, "310P": 202, "A2": 221, "310B": 240, "A3": 250, "A5": 260}
ND = 2  # the plain layout of a tensor in memory

results: dict[str, Callable[..., Any]] = {}  # by the last part of a function's name


def soc_version() -> int:
    return SOC_OF_PART.get(accelerator.name()) or SOC_OF_SERIES[accelerator.fact("series")]


def count() -> int:
    visible = [name for name in os.environ.get("ASCEND_RT_VISIBLE_DEVICES", "").split(",") if name.strip()]
    return len(visible) or int(accelerator.fact("count"))


def pretend() -> None:
    if "torch_npu" in sys.modules:
        raise PretenceError("torch_npu was imported as Python started, and would reach the real devices")
    sys.meta_path.insert(0, _Replaced([*OF_CANN, *filter(PathFinder.find_spec, OPTIONAL.split())]))
    device = import_module("torch_npu.npu")
    answers: dict[str, Any] = {"get_soc_version": soc_version, "get_device_properties": _properties}
    answers |= {"is_bf16_supported": lambda: accelerator.fact("series") != "310P"}
    answers |= {"get_amp_supported_dtype": lambda: [torch.float16, torch.bfloat16]}
    accelerator.pretend(device, count, answers | {"_is_in_bad_fork": lambda: False})
    torch.utils.rename_privateuse1_backend("npu")
    torch._register_device_module("npu", device)
    torch.utils.generate_methods_for_privateuse1_backend()
    torch.distributed.is_hccl_available = lambda: True
    hccl = SimpleNamespace(get_hccl_comm_name=lambda *args, **kwargs: "pretended")
    backend_of = torch.distributed.ProcessGroup._get_backend
    torch.distributed.ProcessGroup._get_backend = lambda group, device: (
        hccl if device.type == "npu" else backend_of(group, device)
    )
    results.update(
        npu_format_cast=lambda tensor, *args, **kwargs: tensor,  # the same values, in another order
        npu_format_cast_=lambda tensor, *args, **kwargs: tensor,
        get_npu_format=lambda tensor: ND,
        empty_with_format=lambda size, acl_format, **options: torch.empty(size, **options),
        Options=SimpleNamespace,
        NPUPluggableAllocator=accelerator.Inert,  # these three are for sleep mode
        MemPool=lambda *args: SimpleNamespace(snapshot=list),
        use_mem_pool=accelerator.Inert,
    )


def _properties(*args: object) -> SimpleNamespace:
    # The last three only tune kernels.
    cores = {"cube_core_num": 24, "vector_core_num": 48, "multi_processor_count": 48}
    return SimpleNamespace(name=accelerator.name(), total_memory=accelerator.memory(), **cores)


class _StandIn(type):
    """Anything in a replaced package: a constant, a function, or a class to name or derive from."""

    def __getattr__(cls, name: str) -> _StandIn:
        return _member(cls, name)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        guess(f"{cls.__name__} is pretended")
        if result := results.get(cls.__name__.rpartition(".")[2]):
            return result(*args, **kwargs)
        return Unknown(f"the result of {cls.__name__}")


_members: dict[str, _StandIn] = {}


def _member(owner: Any, name: str) -> _StandIn:
    if name.startswith("__"):
        raise AttributeError(name)
    whole = f"{owner.__name__}.{name}"
    guess(f"{whole} is pretended")
    return _members.setdefault(whole, _StandIn(whole, (), {}))


class _Replaced(Loader):
    def __init__(self, packages: list[str]) -> None:
        self.packages = packages

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_replaced = any(f"{name}.".startswith(f"{package}.") for package in self.packages)
        return ModuleSpec(name, self, is_package=True) if is_replaced else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = lambda name: _member(module, name)
