"""What differs between the model families: the pipeline class, and how a request is put to it."""

import inspect
from typing import Any

import diffusers
import numpy as np
import torch
from job_file import Job, OnStep, Row, WorkerError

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


def pipeline_class(job: Job) -> Any:
    family = job.family
    if family not in PIPELINES:
        raise WorkerError(f"unknown model family {family!r}: choose from {', '.join(PIPELINES)}")
    return getattr(diffusers, PIPELINES[family])


def check_args(job: Job) -> None:
    """Refuse an argument that the pipeline would refuse, before its weights are loaded."""
    allowed = set(inspect.signature(pipeline_class(job).__call__).parameters) - RESERVED_ARGS - {"self"}
    if unknown := sorted(set(job.args) - allowed):
        raise WorkerError(
            f"{', '.join(unknown)} cannot be passed to {PIPELINES[job.family]}: "
            f"choose from {', '.join(sorted(allowed))}"
        )


def call_arguments(job: Job, row: Row) -> dict[str, Any]:
    chosen = {
        "negative_prompt": row.negative_prompt,
        "num_inference_steps": row.steps,
        "true_cfg_scale" if job.family == "qwen-image" else "guidance_scale": row.guidance,
    }
    if job.family == "flux" and row.negative_prompt is not None:
        chosen["true_cfg_scale"] = FLUX_TRUE_GUIDANCE
    return {
        **{name: value for name, value in chosen.items() if value is not None},
        **job.args,
        "prompt": row.prompt,
        "height": row.height,
        "width": row.width,
        "generator": torch.Generator("cpu").manual_seed(row.seed),
        "output_type": "np",
    }


def generate(pipeline: Any, job: Job, row: Row, on_step: OnStep) -> np.ndarray:
    """One picture, as floats from 0 to 1."""

    def after_step(pipeline: Any, index: int, _timestep: Any, tensors: Any) -> Any:
        on_step(index + 1, pipeline.num_timesteps)
        return tensors

    return pipeline(**call_arguments(job, row), callback_on_step_end=after_step).images[0]
