"""Compare a layout's pictures with those that stock diffusers generates in one process."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pipelines
from job_file import Job, Request, WorkerError
from PIL import Image
from ranks import Ranks
from reporting import emit
from weights.loading import load_pipeline

# The largest difference allowed in any pixel, of 255. Splitting a sum changes how it rounds, and
# 16-bit formats round coarsely. docs/diffusion.md has the measurements behind these.
LIMITS = {"float32": 2, "float16": 8, "bfloat16": 40}


class Rehearsal:
    def __init__(self, job: Job, ranks: Ranks) -> None:
        self.job = job
        self.ranks = ranks

    @cached_property
    def reference(self) -> Any:
        return load_pipeline(self.job).to(self.ranks.device)

    def compare(self, number: int, request: Request, paths: list[Path]) -> None:
        limit = LIMITS[self.job.dtype]
        distance = 0
        if self.ranks.rank == 0:
            distance = max(self.distance(request, *pair) for pair in zip(request.prompts, paths, strict=True))
            emit("rehearsal", request=number, distance=distance, limit=limit, passed=distance <= limit)
        distance = self.ranks.gather(distance)[0]
        if distance > limit:
            raise WorkerError(
                f"the rehearsal failed: this layout's picture differs from one process's by {distance} of "
                f"255, and rounding explains at most {limit}, so the exchange between ranks is broken"
            )

    def distance(self, request: Request, prompt: str, path: Path) -> int:
        expected = pipelines.generate(
            self.reference, self.job, request.row(prompt), lambda _step, _steps: None
        )
        with Image.open(path) as picture:
            return int(np.abs(np.asarray(picture) - (expected * 255).round()).max())
