"""A pipeline's output as floats from 0 to 1: (H, W, 3) for a picture, and (F, H, W, 3) for a video."""

from typing import Any

import numpy as np
import torch
from job_file import WorkerError

from calls.signature import OUTPUTS

CHANNELS = (1, 3, 4)


def pixels_of(output: Any) -> np.ndarray:
    name = next((name for name in OUTPUTS if getattr(output, name, None) is not None), None)
    if name is None:
        raise WorkerError(f"the pipeline gave a {type(output).__name__}, which holds no picture or video")
    pixels = _array(getattr(output, name))
    if pixels.shape[-1] not in CHANNELS:  # Torch's layouts have the channels before the sides, or the frames.
        pixels = np.moveaxis(pixels, -3 if pixels.shape[-3] in CHANNELS else -4, -1)
    if pixels.ndim > (4 if OUTPUTS[name] == "video" else 3):
        pixels = pixels[0]
    if pixels.dtype == np.uint8:
        pixels = pixels.astype(np.float32) / 255
    return pixels.repeat(3, axis=-1) if pixels.shape[-1] == 1 else pixels[..., :3]


def _array(value: Any) -> np.ndarray:
    if isinstance(value, list | tuple):
        return np.stack([_array(one) for one in value])
    if torch.is_tensor(value):
        return (value.float() if value.is_floating_point() else value).cpu().numpy()
    return np.atleast_3d(np.asarray(value))
