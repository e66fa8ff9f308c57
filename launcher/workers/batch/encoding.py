"""Pixels to the bytes of a file, with the settings that made them. The same input gives the same bytes."""

import io
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from job_file import Job, Row, RowError
from PIL import ExifTags, Image, PngImagePlugin

USUAL_FPS = 16
QUALITY = 95  # of jpg and webp
# A JPEG's EXIF holds 64 KiB, and a character can take 16 bytes there.
MOST_EXIF_BYTES, CUT_TEXT = 65_000, 1_500
# The thread count changes the bytes, so it is fixed. With AVX-512, mbtree changes them from run to run.
X264 = {"crf": "17", "threads": "4", "x264-params": "mbtree=0:colormatrix=smpte170m"}


def settings_of(job: Job, row: Row, levels: np.ndarray) -> dict[str, Any]:
    """Files are shared, so they name no folder."""
    settings = {
        "prompt": row.prompt,
        "negative_prompt": row.negative_prompt,
        "seed": row.seed,
        "height": levels.shape[-3],
        "width": levels.shape[-2],
        "steps": row.steps,
        "guidance": row.guidance,
        "frames": len(levels) if levels.ndim == 4 else None,
        "media": [Path(one).name for one in row.media] or None,
        "model": _short(job.model or job.family),
        "transformer": job.transformer and _short(job.transformer),
        "lora": [{"source": _short(one.source), "scale": one.scale} for one in job.loras] or None,
        "dtype": job.dtype,
        "quantization": job.quantization,
        "vae_tiling": job.vae_tiling or None,
        "cache": None if job.cache == "none" else job.cache,
        "cache_threshold": job.cache_threshold,
        "args": job.args or None,
    }
    return {name: value for name, value in settings.items() if value is not None}


def _short(source: str) -> str:
    return Path(source).name if source.startswith("/") else source


def to_levels(pixels: np.ndarray) -> np.ndarray:
    """Floats from 0 to 1 as bytes. What a broken run gives is refused."""
    name = "the video" if pixels.ndim == 4 else "the picture"
    advice = "float16 can overflow, so try bfloat16 or float32, and check the weights"
    if not np.isfinite(pixels).all():
        raise RowError(f"{name} holds NaN: {advice}")
    levels = (pixels.clip(0, 1) * 255).round().astype(np.uint8)
    if not levels.any():
        raise RowError(f"{name} is entirely black: {advice}")
    return levels


def encode_picture(
    levels: np.ndarray, format: str, settings: Mapping[str, Any], quality: int = QUALITY
) -> bytes:
    """`format` is png, jpg or webp."""
    picture, file = Image.fromarray(levels[..., 0] if levels.shape[-1] == 1 else levels), io.BytesIO()
    if format == "png":
        texts = PngImagePlugin.PngInfo()
        for name, value in settings.items():
            texts.add_text(name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        picture.save(file, "PNG", pnginfo=texts)
    elif format == "webp":
        picture.save(file, "WEBP", quality=quality, exif=_exif(settings))
    else:
        if len(exif := _exif(settings)) > MOST_EXIF_BYTES:
            cut = {name: one[:CUT_TEXT] for name, one in settings.items() if isinstance(one, str)}
            exif = _exif({**settings, "args": None, **cut})
        picture.convert("RGB").save(file, "JPEG", quality=quality, subsampling=0, exif=exif)
    return file.getvalue()


def _exif(settings: Mapping[str, Any]) -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = json.dumps(settings)  # this tag takes only ASCII
    comment = b"UNICODE\0" + settings["prompt"].encode("utf-16-be")
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.UserComment: comment}
    return exif.tobytes()


def encode_video(levels: np.ndarray, fps: int | None, settings: Mapping[str, Any]) -> bytes:
    """H.264 in yuv420p, which plays everywhere. That needs even sides, so an odd one repeats its edge."""
    import av

    _, height, width, _ = levels.shape
    with tempfile.NamedTemporaryFile(suffix=".mp4") as file:  # faststart reads the file back by its name
        with av.open(file.name, "w", options={"movflags": "+faststart"}) as video:
            video.metadata["title"] = settings["prompt"]
            video.metadata["comment"] = json.dumps(settings, ensure_ascii=False)
            stream = video.add_stream("libx264", rate=fps or USUAL_FPS, options=X264)
            stream.height, stream.width, stream.pix_fmt = height + height % 2, width + width % 2, "yuv420p"
            for frame in levels:
                even = np.pad(frame[..., :3], ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
                video.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
            video.mux(stream.encode())
        return Path(file.name).read_bytes()
