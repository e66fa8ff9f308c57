"""The input pictures of an edit."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from job_file import Row
from PIL import Image, ImageOps

from image_server.backlog import ApiError, Order

FORMATS = ("PNG", "JPEG", "WEBP")
MOST_UPLOADS, MOST_PIXELS = 16, 80_000_000  # of all of a request's pictures


def checked_uploads(images: list[bytes], mask: bytes | None) -> list[bytes]:
    """Each is decoded here first, so that no rank meets a broken one. The mask comes last."""
    room = MOST_PIXELS
    for content in images:
        picture = decoded(content, "image", room)
        room -= picture.width * picture.height
    return images if mask is None else [*images, as_diffusers_mask(decoded(mask, "mask", room))]


def decoded(content: bytes, field: str, most_pixels: int) -> Image.Image:
    try:
        picture = Image.open(io.BytesIO(content), formats=FORMATS)
        if picture.width * picture.height <= most_pixels:
            picture.load()
            return picture
    except Image.DecompressionBombError:
        pass
    except Exception:  # the decoders raise many kinds
        raise ApiError(400, f"{field}: Send a whole PNG, JPEG or WebP file.", field) from None
    raise ApiError(400, f"The uploads have more than {MOST_PIXELS} pixels. Scale them down.", field)


def as_diffusers_mask(mask: Image.Image) -> bytes:
    """OpenAI repaints what is transparent, and diffusers what is white. An opaque mask is left as it is."""
    alpha, file = mask.convert("RGBA").getchannel("A"), io.BytesIO()
    (mask.convert("L") if alpha.getextrema()[0] == 255 else ImageOps.invert(alpha)).save(file, "PNG")
    return file.getvalue()


@contextmanager
def with_files(order: Order) -> Iterator[Row]:
    """Its row, whose media are files for so long."""
    if not order.uploads:
        yield order.row
        return
    with tempfile.TemporaryDirectory(prefix="launch-upload-") as folder:
        paths = [Path(folder, f"upload-{number}") for number in range(len(order.uploads))]
        for path, content in zip(paths, order.uploads, strict=True):
            path.write_bytes(content)
        yield replace(order.row, media=list(map(str, paths)))
