"""Load a job's pipeline, and put it on its device."""

import re
from pathlib import Path
from typing import Any

import torch
from job_file import Job, WorkerError
from pipelines import pipeline_class

VARIANT = re.compile(r"\.(\w+)(-\d+-of-\d+)?\.safetensors$")


def load_pipeline(job: Job) -> Any:
    """The job's stock pipeline on the CPU: the checkpoint, or its miniature in a rehearsal."""
    dtype = getattr(torch, job.dtype)
    if job.rehearse:
        import miniatures

        pipeline = miniatures.build(job.family, job.heads, dtype, job.parallel.pipefusion)
    else:
        try:
            options = {"torch_dtype": dtype, "variant": needed_variant(Path(job.model))}
            pipeline = pipeline_class(job).from_pretrained(job.model, **options)
        except (OSError, ValueError) as error:
            reason = " ".join(str(error).split())
            raise WorkerError(f"cannot load {job.model}: {type(error).__name__}: {reason}") from error
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def needed_variant(folder: Path) -> str | None:
    """Such as fp16, where a component was saved or downloaded only under such a name."""
    for part in sorted(folder.glob("*/")):
        found = [VARIANT.search(path.name) for path in sorted(part.glob("*.safetensors"))]
        if found and all(found):
            return next(one[1] for one in found if one)
    return None


def place(pipeline: Any, job: Job, device: torch.device) -> None:
    offload = job.offload
    if offload == "model":
        pipeline.enable_model_cpu_offload(device=device)
    elif offload == "sequential" and device.type != "cpu":  # From a CPU to itself, accelerate fails.
        pipeline.enable_sequential_cpu_offload(device=device)
    else:
        pipeline.to(device)
