"""Run any diffusers pipeline: find its class, check a row against it, and call it."""

import contextlib
import re
import sys
from collections.abc import Iterator
from typing import Any

import diffusers
import numpy as np
import processors
import torch
from calls import arguments, checks, media, siblings
from calls.outputs import pixels_of
from calls.progress import Progress
from calls.signature import OUTPUTS, output_of, parameters
from job_file import Job, OnStep, Row, RowError, WorkerError

DENOISERS = ("transformer", "transformer_2", "unconditional_transformer", "unet")
OWN_FILES = "pipeline"  # the family of a model that only its own files describe
# Raised before the first step, these come from the inputs, and so on every rank alike. Not so a RuntimeError.
INPUT_ERRORS = (ValueError, TypeError, AttributeError, AssertionError, LookupError, ArithmeticError)


def pipeline_class(job: Job) -> Any:
    name = job.pipeline or _class_name(job)
    try:
        kind: Any = getattr(diffusers, str(name), None)
        if "dummy" in getattr(kind, "__module__", ""):
            kind()  # It says which package it lacks.
    except (ImportError, RuntimeError) as error:
        raise WorkerError(f"{name} does not import: {_one_line(error)}") from error
    if not (isinstance(kind, type) and issubclass(kind, diffusers.DiffusionPipeline)):
        raise WorkerError(
            f"diffusers {diffusers.__version__} has no pipeline named {name}: "
            "it needs a later release, or code of its own, which is never run"
        )
    processors.make_loadable()
    return kind


def _class_name(job: Job) -> Any:
    if job.rehearse:
        import miniatures

        if name := miniatures.name_for(job):
            return miniatures.presets()[name]["class"]
    try:
        return diffusers.DiffusionPipeline.load_config(job.model)["_class_name"]
    except (OSError, ValueError, KeyError) as error:
        raise WorkerError(f"cannot load {job.model}: {type(error).__name__}: {_one_line(error)}") from error


def makes_video(job: Job) -> bool:
    return output_of(pipeline_class(job)) == "video"


def denoisers(pipeline: Any) -> dict[str, Any]:
    return {name: model for name in DENOISERS if (model := getattr(pipeline, name, None)) is not None}


def check_args(job: Job) -> None:
    """Refuse a pipeline or an argument that cannot work, before the weights are loaded."""
    kind = pipeline_class(job)
    if (output := output_of(kind)) not in OUTPUTS.values():
        raise WorkerError(f"{kind.__name__} makes {output}, and only a picture or a video can be saved")
    allowed = parameters(kind).keys() - arguments.RESERVED
    unknown = job.args.keys() - allowed
    for task in siblings.TASKS:  # Such as `strength`, for the rows that have a picture.
        if unknown and (sibling := siblings.sibling_class(kind, task)):
            unknown -= parameters(sibling).keys() - arguments.RESERVED
    if unknown:
        raise WorkerError(
            f"{', '.join(sorted(unknown))} cannot be passed to {kind.__name__}: "
            f"choose from {', '.join(sorted(allowed))}"
        )


def prepare_call(pipeline: Any, job: Job, row: Row) -> tuple[Any, dict[str, Any]]:
    """The pipeline that answers the row, and its arguments.

    Raises RowError for what it would refuse or silently change. No model runs, so it may be busy meanwhile.
    """
    files = [media.read(path) for path in row.media]
    pipeline = siblings.pipeline_for(pipeline, files)
    inputs = media.made_up(pipeline, row) if job.rehearse and not files else media.arguments(pipeline, files)
    given = arguments.for_row(pipeline, job, row, inputs)
    checks.check_size(pipeline, given)
    checks.check_strength(pipeline, given)
    with _blaming_the_row(pipeline, given):
        checks.check_inputs(pipeline, given)
    return pipeline, given


def generate(pipeline: Any, job: Job, row: Row, on_step: OnStep) -> np.ndarray:
    """Floats from 0 to 1: (H, W, 3), or (F, H, W, 3) for a video."""
    pipeline, given = prepare_call(pipeline, job, row)
    torch.manual_seed(row.seed)  # A few pipelines draw some of their noise without the generator.
    progress = Progress(on_step)
    try:
        with progress.following(pipeline), _blaming_the_row(pipeline, given, progress):
            pixels = pixels_of(pipeline(**given))
    except RowError:
        pipeline.maybe_free_model_hooks()  # as a call does at its end
        raise
    if not job.rehearse:
        _warn_of_another_size(pixels, row)
    return pixels


@contextlib.contextmanager
def _blaming_the_row(
    pipeline: Any, given: dict[str, Any], progress: Progress | None = None
) -> Iterator[None]:
    try:
        yield
    except INPUT_ERRORS as error:
        if progress and (progress.step or (progress.steps and not isinstance(error, ValueError))):
            raise
        reason = f"{type(pipeline).__name__} refuses this input: {_one_line(error)}"
        slots = media.slots(pipeline, media.PICTURES + media.VIDEOS)
        empty = [name for name in slots if name not in given]
        signs = "NoneType|[Ii]mage|[Vv]ideo" if empty == slots else "NoneType"
        if empty and re.search(f"{empty[0]}|{signs}", str(error)):
            reason += f". It was given no {empty[0]}: add one with --media"
        raise RowError(reason) from error


def _warn_of_another_size(pixels: np.ndarray, row: Row) -> None:
    made = dict(zip(("width", "height", "frames"), pixels.shape[-2::-1], strict=False))
    for name, size in made.items():
        if (asked := getattr(row, name)) not in (None, size):
            sys.stderr.write(f"warning: the pipeline changed the {name} from {asked} to {size}\n")


def _one_line(error: BaseException) -> str:
    return " ".join(str(error).split())
