"""What differs between the model families: the pipeline class, and how a request is put to it."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import torch
from job_file import Job, Request, WorkerError

PIPELINES = {"flux": "FluxPipeline", "qwen-image": "QwenImagePipeline", "sd3": "StableDiffusion3Pipeline"}
# FLUX drops a negative prompt unless true guidance is on. Qwen-Image's default scale is the same.
FLUX_TRUE_GUIDANCE = 4.0
# Arguments that the worker sets itself, or that would break "one picture for each prompt".
RESERVED_ARGS = {
    "prompt",
    "height",
    "width",
    "generator",
    "output_type",
    "return_dict",
    "callback_on_step_end",
    "num_images_per_prompt",
}
VARIANT = re.compile(r"\.(\w+)(-\d+-of-\d+)?\.safetensors$")

OnStep = Callable[[int, int], None]


def pipeline_class(family: str) -> Any:
    if family not in PIPELINES:
        raise WorkerError(f"unknown model family {family!r}: choose from {', '.join(PIPELINES)}")
    return getattr(diffusers, PIPELINES[family])


def check_args(job: Job) -> None:
    """Refuse an argument that the pipeline would refuse, before its weights are loaded."""
    allowed = (
        set(inspect.signature(pipeline_class(job.family).__call__).parameters) - RESERVED_ARGS - {"self"}
    )
    if unknown := sorted(set(job.args) - allowed):
        raise WorkerError(
            f"{', '.join(unknown)} cannot be passed to {PIPELINES[job.family]}: "
            f"choose from {', '.join(sorted(allowed))}"
        )


def load_pipeline(job: Job) -> Any:
    """The job's stock pipeline on the CPU: the checkpoint, or its miniature in a rehearsal."""
    dtype = getattr(torch, job.dtype)
    if job.rehearse:
        import miniatures

        pipeline = miniatures.build(job.family, job.heads, dtype, job.parallel.pipefusion)
    else:
        try:
            options = {"torch_dtype": dtype, "variant": needed_variant(Path(job.model))}
            pipeline = pipeline_class(job.family).from_pretrained(job.model, **options)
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


def place(pipeline: Any, offload: str, device: torch.device) -> None:
    if offload == "model":
        pipeline.enable_model_cpu_offload(device=device)
    elif offload == "sequential" and device.type != "cpu":  # From a CPU to itself, accelerate fails.
        pipeline.enable_sequential_cpu_offload(device=device)
    else:
        pipeline.to(device)


def call_arguments(job: Job, request: Request, prompt: str) -> dict[str, Any]:
    chosen = {
        "negative_prompt": request.negative_prompt,
        "num_inference_steps": request.steps,
        "true_cfg_scale" if job.family == "qwen-image" else "guidance_scale": request.guidance,
    }
    if job.family == "flux" and request.negative_prompt is not None:
        chosen["true_cfg_scale"] = FLUX_TRUE_GUIDANCE
    return {
        **{name: value for name, value in chosen.items() if value is not None},
        **job.args,
        "prompt": prompt,
        "height": request.height,
        "width": request.width,
        "generator": torch.Generator("cpu").manual_seed(request.seed),
        "output_type": "np",
    }


def generate_image(pipeline: Any, job: Job, request: Request, prompt: str, on_step: OnStep) -> np.ndarray:
    """One picture, as floats from 0 to 1."""

    def after_step(pipeline: Any, index: int, _timestep: Any, tensors: Any) -> Any:
        on_step(index + 1, pipeline.num_timesteps)
        return tensors

    return pipeline(**call_arguments(job, request, prompt), callback_on_step_end=after_step).images[0]
