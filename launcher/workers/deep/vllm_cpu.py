"""vLLM's CPU build needs no pretended device. Its worker is not run, as it would bind threads and memory."""

import os
from contextlib import suppress

import torch


def pretend() -> None:
    os.environ["VLLM_TARGET_DEVICE"] = "cpu"
    # That worker does these two before it builds a model.
    os.environ["VLLM_DIST_IDENT"] = "deep"
    if accelerator := getattr(torch, "accelerator", None):
        accelerator.empty_cache = accelerator.synchronize = lambda *args, **kwargs: None
    with suppress(ImportError):  # it would wait for the other ranks in shared memory
        from vllm.distributed.device_communicators.cpu_communicator import _CPUSHMDistributed

        _CPUSHMDistributed.__init__ = lambda *args, **kwargs: None
