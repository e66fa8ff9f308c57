"""Find what a pipeline would refuse or silently change in a call, without running any of its models."""

import contextlib
import copy
import math
from typing import Any, NoReturn

from job_file import RowError

from calls.signature import default, mentions

SPATIAL = ("vae_scale_factor_spatial", "vae_spatial_compression_ratio", "vae_scale_factor")
TEMPORAL = ("vae_scale_factor_temporal", "vae_temporal_compression_ratio")
ROUNDS_FRAMES = r"num_frames % self\.vae_\w+ != 1|\(num_frames - 1\) % \S+ != 0"
ROUNDS_STEPS_DOWN = r"int\(num_inference_steps \* strength\)"


class _AcceptedError(Exception):
    """Ends a call that has got past its checks."""


def check_size(pipeline: Any, arguments: dict[str, Any]) -> None:
    kind: Any = type(pipeline)
    is_binned = arguments.get("use_resolution_binning", default(kind, "use_resolution_binning"))
    multiple = 1 if is_binned else _side_multiple(pipeline)
    for side in ("height", "width"):
        if (pixels := arguments.get(side)) and pixels % multiple:
            nearest = max(1, round(pixels / multiple)) * multiple
            raise RowError(
                f"{kind.__name__} needs a {side} in multiples of {multiple}: use {nearest}, not {pixels}"
            )
    stride, frames = _first_number(pipeline, TEMPORAL), arguments.get("num_frames")
    if frames and (frames - 1) % stride and mentions(kind, ROUNDS_FRAMES):
        nearest = round((frames - 1) / stride) * stride + 1
        raise RowError(
            f"{kind.__name__} makes one frame more than a multiple of {stride}: use {nearest}, not {frames}"
        )


def check_strength(pipeline: Any, arguments: dict[str, Any]) -> None:
    """An image-to-image call makes only this share of its steps. With none, it fails deep in a model."""
    kind: Any = type(pipeline)
    strength, steps = (
        arguments.get(name, default(kind, name)) for name in ("strength", "num_inference_steps")
    )
    if not (isinstance(strength, int | float) and isinstance(steps, int)) or arguments.get("denoising_start"):
        return
    if steps * strength < 1 and mentions(kind, ROUNDS_STEPS_DOWN, "get_timesteps"):
        raise RowError(
            f"at strength {strength}, {kind.__name__} would make none of its {steps} steps: "
            "raise the steps or engine.args.strength"
        )


def _side_multiple(pipeline: Any) -> int:
    """The pixels that one token covers."""
    transformer = getattr(pipeline, "transformer", None)
    patch = getattr(transformer, "config", {}).get("patch_size") or 1
    processor = getattr(pipeline, "video_processor", None) or getattr(pipeline, "image_processor", None)
    return math.lcm(
        _first_number(pipeline, SPATIAL) * (patch if isinstance(patch, int) else patch[-1]),
        _first_number(getattr(processor, "config", None), ("vae_scale_factor",)),
    )


def _first_number(owner: Any, names: tuple[str, ...]) -> int:
    return next((value for name in names if isinstance(value := getattr(owner, name, None), int)), 1)


def check_inputs(pipeline: Any, arguments: dict[str, Any]) -> None:
    """The pipeline's own check. Each calls it in its own way, so a copy is called, and stopped there."""
    if not mentions(pipeline.__class__, r"self\.check_inputs\("):
        return

    def stop(*_args: Any, **_kwargs: Any) -> NoReturn:
        raise _AcceptedError

    def check_and_stop(*args: Any, **kwargs: Any) -> NoReturn:
        own_check(*args, **kwargs)
        stop()

    trial = copy.copy(pipeline)
    own_check = trial.check_inputs
    vars(trial).update(
        check_inputs=check_and_stop, encode_prompt=stop, prepare_latents=stop, progress_bar=stop
    )
    with contextlib.suppress(_AcceptedError):
        trial(**arguments)
