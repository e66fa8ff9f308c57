"""Answer a job's requests: share the prompts out, time them, and bring the pictures to rank 0."""

import io
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from job_file import Job, OnStep, Request, Row, WorkerError
from PIL import Image
from ranks import Ranks
from rehearsal import Rehearsal
from reporting import emit, phase

# Every rank of a replica calls it. The replica's last rank, at least, gets the picture.
ImageMaker = Callable[[Row, OnStep], np.ndarray | None]

WARMUP_STEPS = 2


@dataclass(frozen=True)
class Picture:
    prompt: int
    png: bytes
    seconds: float
    seconds_per_step: float


def answer_requests(job: Job, ranks: Ranks, make_image: ImageMaker) -> None:
    rehearsal = Rehearsal(job, ranks) if job.rehearse else None
    warm_sizes = set()
    ranks.gather(None)  # No rank starts its clock while another is still loading.
    for number, request in enumerate(job.requests):
        if job.warmup and (request.height, request.width) not in warm_sizes:
            phase("warming up")
            warm_sizes.add((request.height, request.width))
            make_image(request.row(request.prompts[0], steps=WARMUP_STEPS), lambda _step, _steps: None)
        phase("generating")
        paths = generate(number, request, ranks, make_image)
        peak = max(ranks.gather(ranks.take_peak_memory_gib()))
        if rehearsal:
            phase("comparing")
            rehearsal.compare(number, request, paths)
        if ranks.rank == 0:
            emit("done", request=number, peak_memory_gib=round(peak, 3))


def generate(number: int, request: Request, ranks: Ranks, make_image: ImageMaker) -> list[Path]:
    """Rank 0 writes every picture, so its folder is whole even where nodes share no disk."""
    paths = [Path(request.output) / f"{index:04d}.png" for index in range(len(request.prompts))]
    for first in range(0, len(paths), ranks.replicas):
        index = first + ranks.replica
        mine = generate_timed(number, request, index, ranks, make_image) if index < len(paths) else None
        for picture in ranks.gather(mine):
            if picture and ranks.rank == 0:
                write_atomically(paths[picture.prompt], picture.png)
                emit(
                    "output",
                    request=number,
                    prompt=picture.prompt,
                    path=str(paths[picture.prompt]),
                    seconds=round(picture.seconds, 4),
                    seconds_per_step=round(picture.seconds_per_step, 5),
                )
    return paths


def generate_timed(
    number: int, request: Request, index: int, ranks: Ranks, make_image: ImageMaker
) -> Picture | None:
    step_ends: list[float] = []

    def now() -> float:
        ranks.synchronize()
        return time.perf_counter()

    def on_step(step: int, steps: int) -> None:
        step_ends.append(now())
        if ranks.leads_replica:
            emit("step", request=number, prompt=index, step=step, steps=steps)

    start = now()
    pixels = make_image(request.row(request.prompts[index]), on_step)
    seconds = now() - start
    if pixels is None or not ranks.ends_replica:
        return None
    # The first step is left out where there are others: its time includes encoding the prompt.
    per_step = float(np.diff(step_ends).mean()) if len(step_ends) > 1 else seconds
    return Picture(index, encode_png(pixels, f"the picture for prompt {index}"), seconds, per_step)


def encode_png(pixels: np.ndarray, name: str) -> bytes:
    advice = "float16 can overflow, so try bfloat16 or float32, and check the weights"
    if not np.isfinite(pixels).all():
        raise WorkerError(f"{name} holds NaN: {advice}")
    levels = (pixels * 255).round().astype(np.uint8)
    if not levels.any():
        raise WorkerError(f"{name} is entirely black: {advice}")
    png = io.BytesIO()
    Image.fromarray(levels).save(png, "PNG")
    return png.getvalue()


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise WorkerError(f"cannot write {path}: {error}") from error
