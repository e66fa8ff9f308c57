"""Answer a job's requests: deal the rows out to the replicas, time them, and bring the files to rank 0."""

import re
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from job_file import Job, OnStep, Request, Row, RowError, WorkerError
from ranks import Ranks
from rehearsal import Rehearsal
from reporting import emit, phase
from speed.ledger import LEDGER, clock

from batch.encoding import encode_picture, encode_video, settings_of, to_levels
from batch.rows import Item, items
from batch.saving import Made, save

# Every rank of a replica calls it. The replica's last rank, at least, gets the picture.
ImageMaker = Callable[[Row, OnStep], np.ndarray | None]

WARMUP_STEPS = 2
MOST_COMPARED = 64  # of a rehearsal's outputs, which wait in memory
LONGEST_REASON = 500
BROKEN_LINK = re.compile(r"gloo|[nh]ccl|Dist\w*Error", re.IGNORECASE)  # no fault of the row's


@dataclass(frozen=True)
class Outcome:
    item: Item
    made: Made | None = None
    levels: np.ndarray | None = None  # for a rehearsal
    failure: str | None = None


def answer_requests(job: Job, ranks: Ranks, make_image: ImageMaker) -> None:
    rehearsal = Rehearsal(job, ranks) if job.rehearse else None
    warm_sizes, failure = set(), None
    for number, asked in enumerate(job.requests):
        # Only rank 0's folder tells what is done. This also keeps any clock from starting while a rank loads.
        request = replace(asked, done=ranks.gather(asked.done)[0])
        painter = Painter(job, ranks, make_image, number, request)
        for row in (item.row for item in islice(items(request), int(job.warmup))):
            if (size := (row.height, row.width, row.frames)) not in warm_sizes:
                phase("warming up")
                warm_sizes.add(size)
                painter.warm_up(row)
        phase("generating")
        painter.work_through()
        failure = failure or painter.first_failure
        peak = max(ranks.gather(ranks.take_peak_memory_gib()))
        if rehearsal:
            if failure:
                raise WorkerError(failure)
            phase("comparing")
            rehearsal.compare(number, painter.samples)
        if ranks.rank == 0:
            compiling = round(LEDGER.compile_seconds, 1) or None
            emit("done", request=number, peak_memory_gib=round(peak, 3), compile_seconds=compiling)
    if failure and not job.followed:
        raise WorkerError(f"not every output was made. The first failure is of {failure}")


class Painter:
    """Works through one request."""

    def __init__(self, job: Job, ranks: Ranks, make_image: ImageMaker, number: int, request: Request) -> None:
        self.job, self.ranks, self.make_image = job, ranks, make_image
        self.number, self.request = number, request
        self.samples: list[tuple[Row, np.ndarray]] = []
        self.first_failure: str | None = None
        # After any other error, a replica's ranks may stand at different collectives.
        is_alone = ranks.count == ranks.replicas and not job.rehearse
        self.survived: type[Exception] = Exception if is_alone else RowError

    def warm_up(self, row: Row) -> None:
        with suppress(self.survived):  # it is reported when the row has its turn
            self.make_image(replace(row, steps=WARMUP_STEPS), lambda _step, _steps: None)

    def work_through(self) -> None:
        """Rank 0 writes every file, so its folder is whole even where nodes share no disk."""
        ranks, left = self.ranks, items(self.request)
        while turn := list(islice(left, ranks.replicas)):
            mine = self._attempt(turn[ranks.replica]) if ranks.replica < len(turn) else None
            for outcome in filter(None, ranks.gather(mine)):
                if outcome.failure:
                    self.first_failure = self.first_failure or f"{outcome.item.label}: {outcome.failure}"
                if ranks.rank == 0:
                    self._keep(outcome)

    def _keep(self, outcome: Outcome) -> None:
        if outcome.made:
            save(self.number, self.request, outcome.made)
        else:
            sys.stderr.write(f"WorkerError: {outcome.item.label}: {outcome.failure}\n")
            self._report(outcome.item, str(outcome.failure))
        if outcome.levels is not None and len(self.samples) < MOST_COMPARED:
            self.samples.append((outcome.item.row, outcome.levels))

    def _report(self, item: Item, reason: str, fatal: bool = False) -> None:
        where = {"request": self.number, "prompt": item.prompt_number, "item": item.number}
        emit("row_failed", **where, label=item.label, reason=reason[:LONGEST_REASON], fatal=fatal)

    def _attempt(self, item: Item) -> Outcome | None:
        try:
            return self._make(item)
        except Exception as error:
            reason = str(error) if isinstance(error, WorkerError) else f"{type(error).__name__}: {error}"
            if not isinstance(error, self.survived):
                if not (self.job.rehearse or BROKEN_LINK.search(reason)):
                    self._report(item, reason, fatal=True)
                raise
            if not isinstance(error, WorkerError):
                traceback.print_exc()
        try:
            self.ranks.synchronize()
        except RuntimeError:  # after an illegal access, the device fails for good
            self._report(item, reason, fatal=True)
            raise
        return Outcome(item, failure=reason) if self.ranks.ends_replica else None

    def _make(self, item: Item) -> Outcome | None:
        ranks, step_ends = self.ranks, list[float]()

        def now() -> float:
            ranks.synchronize()
            return clock()

        def on_step(step: int, steps: int) -> None:
            step_ends.append(now())
            if ranks.leads_replica:
                where = {"request": self.number, "prompt": item.prompt_number, "item": item.number}
                emit("step", **where, step=step, steps=steps)

        start = now()
        pixels = self.make_image(item.row, on_step)
        seconds = now() - start
        if pixels is None or not ranks.ends_replica:
            return None
        # The first step is left out where there are others: its time includes encoding the prompt.
        per_step = float(np.diff(step_ends).mean()) if len(step_ends) > 1 else seconds
        measures = {
            "replica": ranks.replica,
            "seconds": round(seconds, 4),
            "seconds_per_step": round(per_step, 5),
            "skipped_steps": LEDGER.skipped_steps,
        }
        levels = to_levels(pixels)
        return Outcome(item, self._encoded(item, levels, measures), levels if self.job.rehearse else None)

    def _encoded(self, item: Item, levels: np.ndarray, measures: dict[str, float | None]) -> Made:
        settings, is_video = settings_of(self.job, item.row, levels), levels.ndim == 4
        format = self.request.format or ("mp4" if is_video else "png")
        frames = levels if is_video else levels[None]
        if format == "mp4":
            files = [encode_video(frames, self.request.fps, settings)]
        else:
            files = [encode_picture(frame, format, settings) for frame in frames]
        return Made(item, format, files, settings, measures)
