"""A row's settings as the arguments of a pipeline's call. What is left open keeps its default."""

import copy
import re
from inspect import Parameter
from typing import Any

import torch
from job_file import Job, Row, RowError

from calls.media import PICTURES, VIDEOS
from calls.signature import default, first_taken, mentions, output_of, parameters, required

# A pipeline with `true_cfg_scale` makes its second pass only when it has both a scale and a negative prompt.
TRUE_GUIDANCE = 4.0
BLANK = " "
GUIDANCE = ("guidance_scale", "true_cfg_scale", "distilled_guidance_scale", "max_guidance_scale")
# The worker sets these itself, or they would break "one output for each call".
RESERVED = {
    *("prompt", "height", "width", "generator", "output_type", "return_dict", "callback_on_step_end"),
    *("num_images_per_prompt", "num_videos_per_prompt", "batch_size", *PICTURES, *VIDEOS),
}


def argument_names(kind: Any) -> dict[str, str | None]:
    """The argument that takes each setting of a row."""
    is_undistilled = (default(kind, "true_cfg_scale") or 1) > 1
    return {
        "negative_prompt": first_taken(kind, "negative_prompt"),
        "steps": first_taken(kind, "num_inference_steps"),
        "guidance": "true_cfg_scale"
        if is_undistilled
        else first_taken(kind, *GUIDANCE, "prior_guidance_scale"),
        "frames": first_taken(kind, "num_frames", "video_length", "frames"),
        "height": first_taken(kind, "height"),
        "width": first_taken(kind, "width"),
    }


def for_row(pipeline: Any, job: Job, row: Row, media: dict[str, Any]) -> dict[str, Any]:
    kind: Any = type(pipeline)
    taken = parameters(kind)
    # A sibling class may lack an argument.
    found = {name: _as_declared(value, taken[name]) for name, value in job.args.items() if name in taken}
    found |= media
    for setting, name in argument_names(kind).items():
        if (value := getattr(row, setting)) is None:
            continue
        if name is None and setting in ("height", "width") and _follows_its_picture(kind, media):
            found["image"] = _resized(media["image"], row)
        elif name is None and (setting, value) != ("frames", 1) and not job.rehearse:  # It makes up a size.
            raise RowError(f"{kind.__name__} has no setting for {setting.replace('_', ' ')}: leave it out")
        elif name and (name not in found or all(getattr(one, setting) != value for one in job.requests)):
            found[name] = value  # engine.args wins over the launch's own settings, but not over a row's.
    own = {
        "prompt": row.prompt,
        "generator": torch.Generator("cpu").manual_seed(row.seed),
        "output_type": "pil" if found.get("padding_mask_crop") else "np",  # Pasting a crop back needs PIL.
    }
    if output_of(kind) == "video" and "frame_rate" in taken and (fps := _frame_rate(job)):
        own["frame_rate"] = found.get("frame_rate", fps)
    implied = _second_pass(kind, found) | _exact_size(pipeline, row)
    found = implied | found | {name: value for name, value in own.items() if name in taken}
    if missing := [name for name in required(kind) if name not in found]:
        source = "--media" if missing[0] in PICTURES + VIDEOS else f"+engine.args.{missing[0]}"
        raise RowError(f"{kind.__name__} needs its {', '.join(missing)}: give {source}")
    return found


def _as_declared(value: Any, parameter: Parameter) -> Any:
    """JSON has no tuples. It is a copy, since pipelines write to the dictionaries that they are given."""
    declared = str(parameter.annotation).lower()
    if isinstance(value, list) and "tuple" in declared and "list" not in declared:
        return tuple(value)
    return copy.deepcopy(value)


def _frame_rate(job: Job) -> int | None:
    """The one that every output is saved at, for a model that paces its motion by it."""
    rates = {request.fps for request in job.requests}
    return rates.pop() if len(rates) == 1 else None


def _second_pass(kind: Any, given: dict[str, Any]) -> dict[str, Any]:
    if not {"true_cfg_scale", "negative_prompt"} <= parameters(kind).keys():
        return {}
    if given.get("negative_prompt") is None:
        return {"negative_prompt": BLANK} if (given.get("true_cfg_scale") or 1) > 1 else {}
    return {"true_cfg_scale": TRUE_GUIDANCE} if default(kind, "true_cfg_scale") <= 1 else {}


def _exact_size(pipeline: Any, row: Row) -> dict[str, Any]:
    """Some pipelines take a height and width as no more than a shape, unless they are told otherwise."""
    kind: Any = type(pipeline)
    if row.height is None and row.width is None:
        return {}
    if "max_area" in parameters(kind):
        usual = pipeline.default_sample_size * pipeline.vae_scale_factor
        return {"max_area": (row.height or usual) * (row.width or usual)}
    if "use_resolution_binning" in parameters(kind) and not mentions(kind, "resize_and_crop"):
        return {"use_resolution_binning": False}  # The others scale the bin's picture back.
    return {}


def _follows_its_picture(kind: Any, media: dict[str, Any]) -> bool:
    return hasattr(media.get("image"), "resize") and not re.search("Upscale|SuperResolution", kind.__name__)


def _resized(picture: Any, row: Row) -> Any:
    return picture.resize((row.width or picture.width, row.height or picture.height))
