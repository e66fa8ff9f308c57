"""The picture of `job.json` by stock diffusers, or under torchrun by cache-dit's own Ulysses."""

import json
import os
from pathlib import Path

import torch
import torch.distributed as dist
from diffusers import DiffusionPipeline

job = json.loads(Path("job.json").read_text(encoding="utf-8"))
(request,) = job["requests"]
leads = os.environ.get("RANK", "0") == "0"


def after_step(_pipeline: object, _index: int, _timestep: object, tensors: object) -> object:
    if leads:
        print('@launch {"event": "step"}', flush=True)
    return tensors


pipeline = DiffusionPipeline.from_pretrained(job["model"])
pipeline.set_progress_bar_config(disable=True)
if (ranks := job["parallel"]["ulysses"]) > 1:
    import cache_dit

    dist.init_process_group("gloo")
    # It builds its mesh on the accelerator that torch was built for, whether or not one is there.
    torch._C._get_accelerator = lambda: torch.device("cpu")
    cache_dit.enable_cache(pipeline, parallelism_config=cache_dit.ParallelismConfig(ulysses_size=ranks))
(picture,) = pipeline(
    request["prompts"][0],
    height=request["height"],
    width=request["width"],
    num_inference_steps=request["steps"],
    guidance_scale=request["guidance"],
    generator=torch.Generator().manual_seed(request["seed"]),
    callback_on_step_end=after_step,
).images
if leads:
    Path("outputs").mkdir()
    picture.save("outputs/0000.png")
if ranks > 1:
    dist.barrier()
    os._exit(0)  # gloo's threads can abort the interpreter's teardown
