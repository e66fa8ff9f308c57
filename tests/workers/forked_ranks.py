"""Start a script's ranks as torchrun would, but as forks: each would spend ten seconds on its imports."""

import gc
import importlib
import os
import sys
import tempfile

import torch
from ranks import leave


def as_rank(rank, count, store, work):
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count}
    os.environ.update({name: str(value) for name, value in place.items()})
    if count > 1:
        torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=count)
    work(*sys.argv[2:])
    leave()


def on_each_rank(work):
    """The script's first argument is the number of ranks, and `work` gets the others."""
    count = int(sys.argv[1])
    importlib.import_module("diffusers.pipelines.flux.pipeline_flux")  # with most of what any pipeline needs
    gc.freeze()
    with tempfile.TemporaryDirectory() as folder:
        arguments = (count, f"{folder}/store", work)
        torch.multiprocessing.start_processes(as_rank, arguments, count, start_method="fork")
