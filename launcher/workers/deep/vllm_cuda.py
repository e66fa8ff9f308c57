"""What vLLM needs, beyond a pretended NVIDIA device, to take it for a real one."""

from __future__ import annotations

import os
from contextlib import suppress
from importlib.util import find_spec
from unittest import mock

from deep import absent, cuda, guesses, kernels

# Kernels that only say what a compute capability supports, as in csrc/quantization of vLLM's releases.
LOWEST_CAPABILITY = {
    "_C::cutlass_scaled_mm_supports_fp8": 89,
    "_C::cutlass_scaled_mm_supports_block_fp8": 90,
    "_C::cutlass_group_gemm_supported": 90,
    "_C::cutlass_scaled_mm_supports_fp4": 100,
    "_C::mxfp4_experts_quant_supported": 100,
}
# As they are imported. All come with vLLM's requirements/cuda.txt.
KERNEL_PACKAGES = ("flashinfer", "cutlass", "cuda", "quack", "tilelang", "humming", "tokenspeed_mla")


def pretend() -> None:
    os.environ.pop("VLLM_TARGET_DEVICE", None)
    cuda.pretend()
    kernels.pretend("vllm", "deep_gemm")
    for name, lowest in LOWEST_CAPABILITY.items():
        kernels.results[name] = lambda capability, lowest=lowest: capability >= lowest
    kernels.results["_moe_C::moe_permute_unpermute_supported"] = lambda: True
    kernels.results["_C::get_cuda_view_from_cpu_tensor"] = lambda tensor: tensor.to("meta")
    absent.allow(*KERNEL_PACKAGES)
    if not find_spec("flashinfer"):  # only an install without GPU packages lacks it
        os.environ["VLLM_USE_FLASHINFER_SAMPLER"] = "0"
    # A login node may lack nvcc and the way to NVIDIA's server, of which FlashInfer's kernels need one.
    os.environ["VLLM_HAS_FLASHINFER_CUBIN"] = "1"
    # vLLM turns Triton off where it finds no driver, unless no device is visible.
    with mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""), suppress(ImportError):
        import vllm.triton_utils  # noqa: F401
    with suppress(ImportError, AttributeError):  # it looks for a package of that name before its own copy
        from vllm.utils import import_utils

        import_utils.has_deep_gemm = guesses.sure_if_found(import_utils.has_deep_gemm)
    with suppress(ImportError):  # some releases open the CUDA runtime as their allocator is imported
        from vllm.distributed.device_communicators.cuda_wrapper import CudaRTLibrary

        CudaRTLibrary.__init__ = lambda *args, **kwargs: None
    with suppress(ImportError):  # some releases ask that server in any case
        from vllm.utils import flashinfer

        flashinfer.has_nvidia_artifactory = lambda: True
