"""Given media, a pipeline that takes only text hands over to a sibling class on the same components."""

import inspect
from collections.abc import Sequence
from typing import Any

import diffusers

from calls.media import PICTURES, VIDEOS, Media
from calls.signature import first_taken

# Most image-to-video pipelines have weights of their own. These use the text-to-video model's.
ANIMATE_PICTURES = ("LTXPipeline", "LTX2Pipeline", "SkyReelsV2DiffusionForcingPipeline")
TASKS = ("Img2Img", "Inpaint", "ImageToVideo", "VideoToVideo")


def sibling_class(kind: Any, task: str) -> Any:
    if first_taken(kind, *PICTURES, *VIDEOS):
        return None
    return getattr(diffusers, f"{kind.__name__.removesuffix('Pipeline')}{task}Pipeline", None)


def task_for(pipeline: Any, media: Sequence[Media]) -> str:
    if any(isinstance(one, list) for one in media):
        return "VideoToVideo"
    if type(pipeline).__name__ in ANIMATE_PICTURES or pipeline.config.get("expand_timesteps"):
        return "ImageToVideo"
    return "Inpaint" if len(media) > 1 else "Img2Img"


def pipeline_for(pipeline: Any, media: Sequence[Media]) -> Any:
    kind = sibling_class(type(pipeline), task_for(pipeline, media)) if media else None
    if kind is None:
        return pipeline
    # Not `from_pipe`, which casts the components, and drops any whose class a split has changed.
    settings = {name: value for name, value in pipeline.config.items() if not name.startswith("_")}
    known, taken = settings | pipeline.components, inspect.signature(kind).parameters
    if any(
        value and name not in taken for name, value in settings.items() if name not in pipeline.components
    ):
        return pipeline  # Such as Wan's video-to-video, which knows nothing of a second transformer.
    lacking = {name: None for name, one in taken.items() if one.default is one.empty}
    sibling = kind(**lacking | {name: known[name] for name in taken if name in known})
    vars(sibling).update(vars(pipeline) | vars(sibling))  # with what offloading has added
    return sibling
