"""Give a row's pictures and videos to the arguments that take them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from diffusers.utils import load_image
from job_file import Row, RowError
from PIL import Image, ImageSequence, UnidentifiedImageError

from calls.signature import first_taken, mentions, parameters, required

Media = Image.Image | list[Image.Image]  # a picture, or a video's frames

# Files fill these in order, each kind its own. An argument whose name is a plural takes all that are left.
PICTURES = (
    *("image", "images", "input_images", "mask_image", "last_image", "control_image", "control_mask"),
    *("image_reference", "reference_images", "ref_image", "cond_image"),
)
VIDEOS = (
    *("video", "control_video", "conditioning_frames"),
    *("pose_video", "face_video", "background_video", "mask_video"),
)
MADE_UP_SIDE = 256


def read(path: str) -> Media:
    try:
        with Image.open(path) as picture:
            if picture.format == "GIF" and getattr(picture, "is_animated", False):
                return [frame.convert("RGB") for frame in ImageSequence.Iterator(picture)]
            return load_image(picture)
    except UnidentifiedImageError:
        pass
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise RowError(f"cannot read {path}: {error}") from error
    return read_video(path)


def read_video(path: str) -> list[Image.Image]:
    try:
        import av
    except ImportError:
        raise RowError(f"{path} is no picture, and a video needs PyAV: pip install av") from None
    try:
        with open(path, "rb") as file, av.open(file) as container:  # noqa: PTH123
            frames = [frame.to_image() for frame in container.decode(video=0)]
    except (av.FFmpegError, IndexError, OSError):
        frames = []
    if not frames:
        raise RowError(f"cannot read {path}: it is neither a picture nor a video")
    return frames


def slots(pipeline: Any, names: Sequence[str]) -> list[str]:
    # Wan's 5B model takes a last frame, and ignores it.
    ignored = "last_image" if pipeline.config.get("expand_timesteps") else None
    return [name for name in names if name in parameters(pipeline.__class__) and name != ignored]


def takes_several(pipeline: Any, name: str) -> bool:
    """As references for one output. To the other pipelines, a list of pictures is a batch."""
    kind: Any = type(pipeline)
    if slots(pipeline, PICTURES) != [name] or "strength" in parameters(kind):
        return False
    listed = mentions(kind, rf"\n +{name}: [^=]*list\[PIL") and name not in required(kind)
    return listed or mentions(kind, rf"for \w+ in {name}\b")


def arguments(pipeline: Any, media: Sequence[Media]) -> dict[str, Any]:
    pictures = [one for one in media if not isinstance(one, list)]
    videos = [one for one in media if isinstance(one, list)]
    return filled(pipeline, PICTURES, pictures, "picture") | filled(pipeline, VIDEOS, videos, "video")


def filled(pipeline: Any, names: Sequence[str], given: Sequence[Media], noun: str) -> dict[str, Any]:
    left, found = list(given), dict[str, Any]()
    for name in slots(pipeline, names):
        if left and (name.endswith("images") or (len(left) > 1 and takes_several(pipeline, name))):
            found[name], left = left, []
        elif left:
            found[name] = left.pop(0)
    if left:
        most = f"at most {len(found)} {noun}{'s' * (len(found) > 1)} ({', '.join(found)})"
        raise RowError(
            f"{type(pipeline).__name__} takes {most if found else f'no {noun}'}, and was given {len(given)}"
        )
    return found


def made_up(pipeline: Any, row: Row) -> dict[str, Any]:
    """Noise for each input that the pipeline may need, so that a rehearsal needs no files."""
    kind, random = type(pipeline), np.random.default_rng(0)
    shape = (max(64, row.height or MADE_UP_SIDE), max(64, row.width or MADE_UP_SIDE), 3)

    def picture() -> Image.Image:
        return Image.fromarray(random.integers(256, size=shape, dtype=np.uint8))

    usual = {first_taken(kind, "image", "video", "control_video"), "mask_image", "control_image"}
    wanted = usual | set(required(kind))
    return {
        name: picture() if name in PICTURES else [picture() for _ in range(row.frames or 9)]
        for name in slots(pipeline, PICTURES + VIDEOS)
        if name in wanted
    }
