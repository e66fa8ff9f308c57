"""Compare a layout's pictures with those that stock diffusers generates in one process."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from job_file import Degrees, Job, OnStep, Row, WorkerError
from ranks import Ranks
from reporting import emit
from speed.speedups import speed_up
from weights.loading import load_pipeline, place

# The largest difference allowed in any pixel, of 255. Splitting a sum changes how it rounds, and
# 16-bit formats round coarsely. docs/diffusion.md has the measurements behind these.
LIMITS = {"float32": 2, "float16": 8, "bfloat16": 40}


class Rehearsal:
    def __init__(self, job: Job, ranks: Ranks) -> None:
        self.job = job
        self.ranks = ranks

    @cached_property
    def reference(self) -> Callable[[Row, OnStep], np.ndarray]:
        """It keeps the settings that change the picture on purpose, so that only the split is judged."""
        alone = replace(self.job, parallel=Degrees(), offload="none", compile=False)
        pipeline = load_pipeline(self.job)  # The layout's stages decide how many blocks a miniature has.
        make_image = speed_up(pipeline, alone)
        place(pipeline, alone, self.ranks.device)
        return make_image

    def compare(self, number: int, samples: Sequence[tuple[Row, np.ndarray]]) -> None:
        """Every rank calls it. Rank 0 has the samples: each a row, and its output in levels of 255."""
        limit = LIMITS[self.job.dtype]
        distance = 0
        if samples:
            distance = max(self.distance(*sample) for sample in samples)
            emit("rehearsal", request=number, distance=distance, limit=limit, passed=distance <= limit)
        distance = self.ranks.gather(distance)[0]
        if distance > limit:
            raise WorkerError(
                f"the rehearsal failed: this layout's picture differs from one process's by {distance} of "
                f"255, and rounding explains at most {limit}, so the exchange between ranks is broken"
            )

    def distance(self, row: Row, levels: np.ndarray) -> int:
        expected = self.reference(row, lambda _step, _steps: None)
        return int(np.abs(levels - (expected * 255).round()).max())
