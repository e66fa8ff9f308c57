"""What each of diffusers' pipelines takes and makes. scripts/pipeline_calls.py writes the table."""

from functools import cache
from typing import Any

import msgspec
from msgspec import Struct

from launcher.core.tables import TABLES

TRUE_SCALE, SCALE = "true_cfg_scale", "guidance_scale"
FRAME_ARGUMENTS = ("num_frames", "video_length", "frames")
# These are as launcher/workers/calls/ has them.
GUIDANCE = (SCALE, TRUE_SCALE, "distilled_guidance_scale", "max_guidance_scale", "prior_guidance_scale")
PICTURES = (
    *("image", "images", "input_images", "mask_image", "last_image", "control_image", "control_mask"),
    *("image_reference", "reference_images", "ref_image", "cond_image"),
)
VIDEOS = (
    *("video", "control_video", "conditioning_frames"),
    *("pose_video", "face_video", "background_video", "mask_video"),
)
TASKS = ("Img2Img", "Inpaint", "ImageToVideo", "VideoToVideo")
ANIMATE_PICTURES = ("LTXPipeline", "LTX2Pipeline", "SkyReelsV2DiffusionForcingPipeline")


class Call(Struct, frozen=True, forbid_unknown_fields=True):
    """A pipeline's `__call__`. None stands for what its source does not plainly say."""

    # By argument, what it may be: text, whole, number, switch, list, map, media, object or any.
    forms: dict[str, str] = {}
    defaults: dict[str, Any] = {}
    required: tuple[str, ...] = ()
    output: str | None = None  # image, video, or the name of another result
    needs_input: bool = False  # a picture or video, though its signature may not say so
    takes_several: bool = False  # pictures in its `image`, as references for one output
    takes_lora: bool = False
    guided_without_negative: bool = False  # it can make a second pass, though it takes no negative prompt
    multiple: int | None = None  # of a side, in pixels
    latent_multiple: int | None = None  # the same, in the VAE's latents
    whole_patches: bool = False  # a side must hold whole patches of the transformer
    rounds_frames: bool = False  # to what the VAE can compress
    most_text_tokens: int | None = None
    sample_size: int | None = None  # the default side, in latents
    guided_above: int | None = None  # the guidance_scale above which it makes a second pass

    @property
    def media(self) -> list[str]:
        """The arguments that --media can fill."""
        return [name for name in (*PICTURES, *VIDEOS) if name in self.forms]

    @property
    def needs_media(self) -> bool:
        return any(self.needs_input or name in self.required for name in self.media)

    @property
    def frames_argument(self) -> str | None:
        return next((name for name in FRAME_ARGUMENTS if name in self.forms), None)

    @property
    def guidance_argument(self) -> str | None:
        """The one that image.guidance stands for."""
        if self.defaults.get(TRUE_SCALE, 0) > 1:
            return TRUE_SCALE
        return next((name for name in GUIDANCE if name in self.forms), None)

    @property
    def scale_argument(self) -> str | None:
        """The scale of the second pass."""
        if TRUE_SCALE in self.forms:
            return TRUE_SCALE
        is_guided = self.guided_above is not None or "negative_prompt" in self.forms
        return SCALE if SCALE in self.forms and is_guided else None

    @property
    def is_distilled(self) -> bool:
        """Whether image.guidance is an input of the transformer, and makes no second pass."""
        return self.guidance_argument != self.scale_argument

    @property
    def second_pass_above(self) -> int | None:
        return 1 if TRUE_SCALE in self.forms else self.guided_above


@cache
def _calls() -> dict[str, msgspec.Raw]:
    return msgspec.json.decode((TABLES / "diffusers/calls.json").read_bytes(), type=dict[str, msgspec.Raw])


def pipeline_names() -> list[str]:
    return list(_calls())


@cache
def call_named(pipeline: str | None) -> Call | None:
    found = pipeline and _calls().get(pipeline)
    return msgspec.json.decode(found, type=Call) if found else None


def takes_media(pipeline: str | None) -> bool:
    return bool((call_named(pipeline) or Call()).media)


def siblings_of(pipeline: str) -> dict[str, Call]:
    """By task, the classes that the worker hands media to, where this one takes only text."""
    if takes_media(pipeline):
        return {}
    stem = pipeline.removesuffix("Pipeline")
    return {task: call for task in TASKS if (call := call_named(f"{stem}{task}Pipeline"))}
