"""From a request's fields to orders that every rank can carry out, or to the reason why not."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from job_file import Job, Request, Row, RowError

from image_server.backlog import ApiError, Order
from image_server.fields import LONGEST_SIDE, MOST_SEED, Fields
from image_server.settings import ServerSettings
from image_server.uploads import checked_uploads, with_files

MOST_AT_ONCE = 10  # OpenAI's limit for n
USUAL_SIDE = 1024
RANDOM_SEEDS = 2**32  # a JavaScript client can still hold such a number


@dataclass(frozen=True)
class Menu:
    """What this server can be asked for."""

    job: Job
    settings: ServerSettings
    # Every argument of the call for a row, defaults included. It raises RowError for a bad one.
    arguments: Callable[[Row], dict[str, Any]]
    guidance_argument: str | None = "guidance_scale"
    most_frames: int | None = None  # None where it makes pictures

    @property
    def defaults(self) -> Request:
        return self.job.requests[0]

    def require_name(self, name: str | None) -> None:
        if name and name not in self.settings.names:
            raise ApiError(404, f"This server has only {self.settings.names[0]}.", "model", "model_not_found")

    def orders(self, fields: Fields, images: list[bytes], mask: bytes | None) -> list[Order]:
        self.require_name(fields.model)
        if fields.stream:
            raise ApiError(400, "This server does not stream. Leave stream out.", "stream")
        count, most = fields.n or self.defaults.count, max(MOST_AT_ONCE, self.defaults.count)
        if count > most:
            raise ApiError(400, f"n can be {most} at most.", "n")
        seed = self._seed(fields)
        row = self.defaults.row(fields.prompt, seed=seed, media=(), **self._changes(fields))
        uploads = checked_uploads(images, mask)
        first = Order(row, self._format(fields), fields.output_compression, uploads)
        self._check_call(first, fields, has_mask=mask is not None)
        return [replace(first, row=replace(row, seed=(seed + n) % (MOST_SEED + 1))) for n in range(count)]

    def _seed(self, fields: Fields) -> int:
        if fields.seed is not None:
            return fields.seed
        # Not from the shared generator, which a library may have seeded.
        return (
            self.defaults.seed if self.settings.fixed_seed else random.SystemRandom().randrange(RANDOM_SEEDS)
        )

    def _changes(self, fields: Fields) -> dict[str, Any]:
        width, height = fields.width, fields.height
        if fields.size and fields.size != "auto":
            width, height = map(int, fields.size.split("x"))
            if fields.width not in (None, width) or fields.height not in (None, height):
                raise ApiError(400, "size differs from width and height. Give only one of them.", "size")
        self._check_size(width or self.defaults.width, height or self.defaults.height)
        if (fields.frames or 1) > (self.most_frames or 1):
            raise ApiError(400, f"num_frames can be {self.most_frames or 1} at most.", "num_frames")
        guidance = fields.guidance
        if fields.true_cfg_scale is not None and self.guidance_argument == "true_cfg_scale":
            guidance = fields.true_cfg_scale
        given = fields.model_dump(include={"steps", "frames", "negative_prompt"})
        given |= {"width": width, "height": height, "guidance": guidance}
        return {name: value for name, value in given.items() if value is not None}

    def _check_size(self, width: int | None, height: int | None) -> None:
        width, height, most = width or USUAL_SIDE, height or USUAL_SIDE, self.settings.most_pixels
        if width * height > most or max(width, height) > LONGEST_SIDE:
            message = f"{width}x{height} is too large: this server makes up to {most} pixels"
            raise ApiError(400, f"{message}, and {LONGEST_SIDE} on a side. Give a smaller size.", "size")

    def _format(self, fields: Fields) -> str:
        is_video = self.most_frames and (fields.frames or self.most_frames) > 1
        formats = ("mp4",) if is_video else ("png", "jpg", "webp")
        if fields.output_format is None:
            return next((one for one in formats if one == self.defaults.format), formats[0])
        if (asked := fields.output_format.replace("jpeg", "jpg")) not in formats:
            made = (
                "a video, as mp4. For a picture, send num_frames=1" if is_video else "a picture, not a video"
            )
            raise ApiError(400, f"This request makes {made}.", "output_format")
        return asked

    def _check_call(self, order: Order, fields: Fields, has_mask: bool) -> None:
        try:
            with with_files(order) as row:
                arguments = self.arguments(row)
        except RowError as error:
            raise ApiError(400, str(error)) from None
        if has_mask and (len(order.uploads) != 2 or arguments.get("mask_image") is None):
            raise ApiError(400, "This model takes no mask with these images.", "mask")
        if not has_mask and arguments.get("mask_image") is not None:
            raise ApiError(400, "This model takes one image. Send a mask in the field mask.", "image")
        if fields.true_cfg_scale not in (None, fixed := arguments.get("true_cfg_scale") or 1):
            message = f"true_cfg_scale is {fixed:g} for this request, and only the launch can change that"
            raise ApiError(400, f"{message}. Leave it out.", "true_cfg_scale")
        if "height" not in arguments and (size := getattr(arguments.get("image"), "size", None)):
            self._check_size(*size)  # the output is as large as the input
