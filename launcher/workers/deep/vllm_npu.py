"""What vllm-ascend needs, beyond a pretended Ascend device, to take it for a real one."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType, SimpleNamespace
from unittest import mock

from deep import absent, accelerator, kernels, npu

# The plugin is compiled for one series, and asks its _build_info which: by type, or before 0.12 by SoC.
BUILDS = {
    "310P": {"__device_type__": "_310P", "__soc_version__": "ASCEND310P3"},
    "A2": {"__device_type__": "A2", "__soc_version__": "ASCEND910B1"},
    "A3": {"__device_type__": "A3", "__soc_version__": "ASCEND910_9391"},
    "A5": {"__device_type__": "A5", "__soc_version__": "ASCEND950"},
}
TYPES_BY_CHIP = {"A2": "_910B", "A3": "_910_93", "A5": "_910_95"}  # as 0.12 names them
KERNEL_SHAPES = "vllm_ascend.meta_registration"
CUDA_ALLOCATOR = "vllm.cumem_allocator"

left_out: list[str] = []  # holds for every launch


def pretend() -> None:
    os.environ.pop("VLLM_TARGET_DEVICE", None)
    npu.pretend()
    kernels.pretend("vllm_ascend")  # vLLM itself has none on Ascend
    # These tell torch about the kernels, and it takes only real ones.
    sys.modules[KERNEL_SHAPES] = ModuleType(KERNEL_SHAPES)
    _turn_off("torch._higher_order_ops.effects", "_register_effectful_op")
    absent.allow("mooncake", "memfabric_hybrid", "memcache_hybrid")
    import_module("torchair.fx_summary")  # 0.18 reloads it
    _pretend_build()
    _pretend_triton()
    _keep_out_of_home()
    _do_without_cuda()


def _pretend_build() -> None:
    series = accelerator.fact("series")
    with suppress(ImportError):
        built = vars(import_module("vllm_ascend._build_info"))
        wanted = BUILDS.get(series, {})
        if built.get("__device_type__") in TYPES_BY_CHIP.values() and series in TYPES_BY_CHIP:
            wanted = wanted | {"__device_type__": TYPES_BY_CHIP[series]}
        if (own := built.get("__device_type__")) and own != wanted.get("__device_type__", own):
            why = f"this one is built for {own.lstrip('_')} chips, and would not start on {series} ones"
            left_out.append(f"the plugin's build: {why}")
        built.update(wanted)


def _pretend_triton() -> None:
    """Ascend's own driver would compile a helper and ask the device."""
    with suppress(ImportError):
        from triton.runtime import driver

        cores = {"num_aicore": 24, "num_vectorcore": 48}  # they only tune kernels
        driver.set_active(SimpleNamespace(utils=SimpleNamespace(get_device_properties=lambda device: cores)))
    # vLLM turns Triton off where it finds no driver, unless no device is visible.
    with mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""), suppress(ImportError):
        import vllm.triton_utils  # noqa: F401


def _keep_out_of_home() -> None:
    """The plugin writes a log and a profiler's settings under the user's home."""
    _turn_off("vllm_ascend.logger", "_setup_file_logging")
    _turn_off("vllm_ascend.profiling_config", "generate_service_profiling_config")


def _turn_off(module: str, function: str) -> None:
    with suppress(ImportError):
        setattr(import_module(module), function, lambda *args, **kwargs: None)


def _do_without_cuda() -> None:
    """vLLM's wheel can stand in for its build for Ascend, once it misses the allocator that needs CUDA."""
    sys.modules[CUDA_ALLOCATOR] = None  # type: ignore[assignment]
    with suppress(ImportError):
        import vllm.device_allocator.cumem  # noqa: F401
    del sys.modules[CUDA_ALLOCATOR]
