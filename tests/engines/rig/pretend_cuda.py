"""Make the makers' vLLM wheel believe that it has NVIDIA devices, far enough to validate a configuration.

Its CPU platform would be a wrong judge: that turns graphs off and accepts more ranks than devices.
"""

import os
import sys
import types
from unittest import mock

import torch

for kernels in ("_C_stable_libtorch", "vllm_flash_attn._vllm_fa2_C", "vllm_flash_attn._vllm_fa3_C"):
    sys.modules[f"vllm.{kernels}"] = types.ModuleType(f"vllm.{kernels}")

MACHINE = {"devices": 8, "capability": [9, 0], "memory_gib": 140, "device_name": "NVIDIA H200"}


class PretendDevices:
    """Goes first among a platform's base classes, and answers from MACHINE."""

    @classmethod
    def get_device_capability(cls, device_id=0):
        from vllm.platforms.interface import DeviceCapability

        return DeviceCapability(*MACHINE["capability"])

    @classmethod
    def get_device_name(cls, device_id=0):
        return MACHINE["device_name"]

    @classmethod
    def get_device_total_memory(cls, device_id=0):
        return int(MACHINE["memory_gib"] * 2**30)

    @classmethod
    def device_count(cls):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        if visible is None:
            return MACHINE["devices"]
        return min(MACHINE["devices"], len([name for name in visible.split(",") if name.strip()]))

    get_device_count = device_count


def become(platform):
    """Turn vLLM's platform object, which its modules have already imported by name, into this class."""
    import vllm.config.vllm
    from vllm.model_executor.models import registry
    from vllm.platforms import current_platform

    current_platform.__class__ = platform
    vllm.config.vllm.HAS_TRITON = True
    for number_format, since in (("fp8", 89), ("block_fp8", 90), ("fp4", 100)):
        supports = f"cutlass_scaled_mm_supports_{number_format}"
        setattr(torch.ops._C, supports, lambda capability, since=since: capability >= since)
    # vLLM inspects each architecture in a new process, to keep CUDA uninitialised: a second import of it all.
    registry._run_in_subprocess = inspect_here


def inspect_here(inspect):
    """On Hopper, importing a state-space layer reads Triton's tuning configs, and Triton is not installed."""
    with mock.patch.dict(MACHINE, capability=[8, 0]):
        return inspect()


def use_machine(request):
    MACHINE.update({key: request[key] for key in MACHINE})


def resolved(config):
    """What vLLM made of a launch, from its VllmConfig."""
    parallel, model = config.parallel_config, config.model_config
    return {
        "tp": parallel.tensor_parallel_size,
        "pp": parallel.pipeline_parallel_size,
        "dp": parallel.data_parallel_size,
        "dcp": parallel.decode_context_parallel_size,
        "pcp": parallel.prefill_context_parallel_size,
        "ep": parallel.enable_expert_parallel,
        "nnodes": parallel.nnodes,
        "node_rank": parallel.node_rank,
        "local_dp": parallel.data_parallel_size_local,
        "dp_rank": parallel.data_parallel_rank,
        "executor": parallel.distributed_executor_backend,
        "graph_mode": config.compilation_config.cudagraph_mode.name,
        "max_model_len": model.max_model_len,
        "max_num_seqs": config.scheduler_config.max_num_seqs,
        "max_num_batched_tokens": config.scheduler_config.max_num_batched_tokens,
        "memory_share": config.cache_config.gpu_memory_utilization,
        "dtype": str(model.dtype).removeprefix("torch."),
        "kv_cache_dtype": config.cache_config.cache_dtype,
        "quantization": model.quantization,
    }
