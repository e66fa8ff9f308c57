"""Compare a layout's pictures with those that stock diffusers generates in one process."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import diffusers
import numpy as np
import torch
from job_file import Degrees, Job, Row, WorkerError
from ranks import Ranks
from reporting import emit
from speed.speedups import speed_up
from weights.loading import load_pipeline, place

# The largest difference allowed in any pixel, of 255. Splitting a sum changes how it rounds, and
# 16-bit formats round coarsely. docs/diffusion.md has the measurements behind these.
LIMITS = {"float32": 2, "float16": 8, "bfloat16": 40}
ROUNDING_MARGIN = 2.5  # The layout and the reference each round in their own way.
WIDEST_LIMIT = 128

Generate = Callable[[Row], np.ndarray]


class Rehearsal:
    def __init__(self, job: Job, ranks: Ranks) -> None:
        self.job = job
        self.ranks = ranks

    @cached_property
    def reference(self) -> Generate:
        return self.alone(load_pipeline(self.job), self.job.dtype)

    @cached_property
    def fine_reference(self) -> Generate:
        """The same weights, computed in float32."""
        pipeline = load_pipeline(self.job)
        for part in pipeline.components.values():
            if isinstance(part, torch.nn.Module):
                torch.nn.Module.to(part, torch.float32)
        return self.alone(pipeline, "float32")

    def alone(self, pipeline: Any, dtype: str) -> Generate:
        """It keeps the settings that change the picture on purpose, so that only the split is judged."""
        job = replace(self.job, parallel=Degrees(), offload="none", compile=False, dtype=dtype)
        make_image = speed_up(pipeline, job)
        place(pipeline, job, self.ranks.device)
        return lambda row: (make_image(row, lambda _step, _steps: None) * 255).round()

    def compare(self, number: int, samples: Sequence[tuple[Row, np.ndarray]]) -> None:
        """Every rank calls it. Rank 0 has the samples: each a row, and its output in levels of 255."""
        distance = limit = 0
        if samples:
            distance, limit = max((self.judge(*one) for one in samples), key=lambda pair: pair[0] - pair[1])
            emit("rehearsal", request=number, distance=distance, limit=limit, passed=distance <= limit)
        distance, limit = self.ranks.gather((distance, limit))[0]
        if distance > limit:
            raise WorkerError(
                f"the rehearsal failed: this layout's picture differs from one process's by {distance} of "
                f"255, and rounding explains at most {limit}, so the exchange between ranks is broken"
            )

    def judge(self, row: Row, levels: np.ndarray) -> tuple[int, int]:
        """The distance from one process, and how much of that rounding explains."""
        expected, limit = self.reference(row), LIMITS[self.job.dtype]
        distance = int(np.abs(levels - expected).max())
        if limit < distance <= WIDEST_LIMIT and self.job.dtype != "float32":
            # Strong guidance and many steps magnify rounding, so see what it does to this very row.
            with diffusers.attention_backend("native"):  # The fast kernels take only 16 bits.
                rounding = np.abs(self.fine_reference(row) - expected).max()
            limit = max(limit, min(int(ROUNDING_MARGIN * rounding), WIDEST_LIMIT))
        return distance, limit
