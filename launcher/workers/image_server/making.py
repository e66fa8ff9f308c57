"""One rank's part in a picture. A failure becomes the client's answer, and the rank goes on."""

import gc
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from batch import encoding
from job_file import Job, OnStep, Row, RowError
from ranks import Ranks

from image_server.backlog import ApiError, Order
from image_server.uploads import with_files


@dataclass(frozen=True)
class PictureMaker:
    pipeline: Any
    job: Job
    ranks: Ranks
    make_image: Callable[[Row, OnStep], np.ndarray]

    def __call__(self, order: Order, on_step: Callable[[], None]) -> bytes | None:
        def after_step(_step: int, _steps: int) -> None:
            if self.ranks.leads_replica:
                on_step()

        try:
            with with_files(order) as row:
                began, pixels = time.monotonic(), self.make_image(row, after_step)
            return self._encoded(order, row, pixels, began) if self.ranks.ends_replica else None
        except Exception as error:
            failure = explained(error)
        self._recover()
        raise failure

    def _encoded(self, order: Order, row: Row, pixels: np.ndarray, began: float) -> bytes:
        try:
            levels = encoding.to_levels(pixels)
        except RowError as error:  # no fault of the request
            raise ApiError(500, str(error)) from None
        settings = encoding.settings_of(self.job, row, levels)
        size, seconds = f"{settings['width']}x{settings['height']}", time.monotonic() - began
        sys.stdout.write(
            f"replica {self.ranks.replica} made {size} from seed {row.seed} in {seconds:.2f} s\n"
        )
        if order.format == "mp4":
            return encoding.encode_video(levels, self.job.requests[0].fps, settings)
        quality = encoding.QUALITY if order.quality is None else order.quality
        return encoding.encode_picture(
            levels[0] if levels.ndim == 4 else levels, order.format, settings, quality
        )

    def _recover(self) -> None:
        """A broken device raises here, and an unmatched collective hangs. Either ends the server."""
        self.ranks.synchronize()
        self.pipeline.maybe_free_model_hooks()  # else an offloaded component stays on the device
        gc.collect()
        if self.ranks.device.type != "cpu":
            torch.get_device_module(self.ranks.device).empty_cache()


def explained(error: Exception) -> ApiError:
    """The message may quote the client, so it goes to the client and not into the log."""
    if isinstance(error, ApiError):
        return ApiError(*error.args)
    text = str(error)[:1000].encode(errors="replace").decode()
    if isinstance(error, MemoryError) or "out of memory" in text or "can't allocate memory" in text:
        return ApiError(400, "This request does not fit in the server's memory. Ask for less.", "size")
    if isinstance(error, RowError | ValueError):  # as pipelines refuse their arguments
        return ApiError(400, text)
    frames = "".join(traceback.format_tb(error.__traceback__))
    sys.stderr.write(f"A request failed with {type(error).__name__}, and the server goes on:\n{frames}")
    return ApiError(500, f"The pipeline failed: {type(error).__name__}: {text}")
