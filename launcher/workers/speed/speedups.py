"""Apply a job's `cache` and `compile` to its pipeline."""

import functools
from collections.abc import Callable
from typing import Any

import pipelines
from job_file import Job, OnStep, Row, WorkerError


def speed_up(pipeline: Any, job: Job) -> Callable[[Row, OnStep], Any]:
    """Gives the function that generates a row. Every rank calls it, before the pipeline is split.

    cache-dit's adapters replace some `forward` methods, which would drop the hooks of a split.
    """
    make_image = functools.partial(pipelines.generate, pipeline, job)
    if job.cache != "none":
        try:
            from speed.caching import StepCache
        except ImportError as error:
            raise WorkerError(f"engine.cache needs cache-dit and einops: {error}") from error
        make_image = functools.partial(StepCache(pipeline, job).generate, make_image)
    if job.compile:
        from speed.compiling import compile_blocks

        for denoiser in pipelines.denoisers(pipeline).values():
            compile_blocks(denoiser)
    return make_image
