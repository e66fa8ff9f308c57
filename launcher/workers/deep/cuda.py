"""A pretended NVIDIA device, as torch and NVML describe one. The engine finds it by itself."""

from __future__ import annotations

import os
import sys
from contextlib import nullcontext
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from deep import accelerator
from deep.guesses import guess

# Where the engines look for NVML's bindings.
NVML_MODULES = ("pynvml", "vllm.third_party.pynvml")


def capability(*args: object, **kwargs: object) -> tuple[int, int]:
    major, minor = divmod(round(accelerator.fact("capability") * 10), 10)
    return major, minor


def count() -> int:
    visible = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name.strip()]
    return len(visible) or int(accelerator.fact("count"))


def pretend() -> None:
    answers = {"get_device_capability": capability, "get_device_properties": _properties}
    answers |= {"is_bf16_supported": lambda *args, **kwargs: capability() >= (8, 0)}
    accelerator.pretend(torch.cuda, count, answers | {"_is_compiled": lambda: True})
    torch.cuda._device_count_nvml = torch._C._cuda_getDeviceCount = count
    torch.cuda.memory.get_allocator_backend = lambda: "pretended"
    torch.cuda.nvtx.range = lambda *args, **kwargs: nullcontext()
    torch.version.cuda = torch.version.cuda or "13.0"  # a CPU build of torch can check a launch for CUDA
    sys.modules.pop("pynvml", None)  # torch has imported the real one, if it is installed
    sys.meta_path.insert(0, _Nvml())


def _properties(*args: object, **kwargs: object) -> SimpleNamespace:
    major, minor = capability()
    # The last two only tune kernels.
    sizes = {"total_memory": accelerator.memory(), "multi_processor_count": 128, "warp_size": 32}
    return SimpleNamespace(name=accelerator.name(), major=major, minor=minor, is_integrated=False, **sizes)


class NVMLError(Exception):
    pass


class _Nvml(Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in NVML_MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(
            __file__=__file__,
            __getattr__=_unanswered,
            NVMLError=NVMLError,
            nvmlInit=lambda: None,
            nvmlShutdown=lambda: None,
            nvmlDeviceGetCount=lambda: accelerator.fact("count"),
            nvmlDeviceGetHandleByIndex=lambda index: index,
            nvmlDeviceGetHandleByUUID=lambda uuid: 0,
            nvmlDeviceGetIndex=lambda handle: handle,
            nvmlDeviceGetUUID=lambda handle: f"GPU-{handle}",
            nvmlDeviceGetName=accelerator.name,
            nvmlDeviceGetCudaComputeCapability=capability,
            nvmlDeviceGetMemoryInfo=lambda handle: SimpleNamespace(total=accelerator.memory()),
            nvmlDeviceGetP2PStatus=lambda *args: 0,
        )


def _unanswered(name: str) -> Any:
    def call(*args: object) -> None:
        guess(f"NVML has no device to answer {name} for")
        raise NVMLError(name)

    if name.startswith("__"):
        raise AttributeError(name)
    return 0 if name.isupper() else call
