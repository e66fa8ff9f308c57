"""Follow a diffusion worker: each of its requests is one run."""

import json
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, median

from launcher.core.errors import RunError
from launcher.runs.batches.index import Ranges, tally
from launcher.runs.batches.inputs import item_count
from launcher.runs.run import Run
from launcher.runs.watch import Watch
from launcher.schedulers.outputs import enter_in_index
from launcher.schedulers.process.relay import Event

MOST_TIMED = 1000  # the medians are of the latest outputs
MOST_CRASHES_IN_A_ROW = 3


class RowCrashed(RunError):
    """A row took the engine down, and a new engine can do the others."""


@dataclass
class Progress:
    total: int
    settled: int  # items that have their outputs or have failed
    has_ended: bool = False
    made: int = 0
    timed: deque[Event] = field(default_factory=lambda: deque(maxlen=MOST_TIMED))
    busy: Counter[int] = field(default_factory=Counter)  # seconds, by replica


def settled_items(run: Run) -> Ranges:
    assert run.folder is not None
    return sorted(tally(run.folder, run.spec.image.count).done + run.failures.items)


def size_of(ranges: Ranges) -> int:
    return sum(end - first for first, end in ranges)


def _item(event: Event) -> int:
    return int(event["item"] if "item" in event else event["prompt"])


def _enter(run: Run, event: Event) -> None:
    """The worker of another package's backend keeps no index."""
    assert run.folder is not None
    place = {"file": f"outputs/{Path(event['path']).name}", "prompt_number": event["prompt"]}
    entry = place | {"prompt": run.spec.prompts[event["prompt"]], "seed": run.spec.image.seed}
    enter_in_index(run.folder, json.dumps(entry, ensure_ascii=False).encode() + b"\n")


class Batch:
    def __init__(
        self,
        runs: list[Run],
        settled: list[Ranges],
        watch: Watch,
        succeed: Callable[[Run], None],
        fail: Callable[[Run, RunError], None],
    ) -> None:
        self.runs, self.watch, self.succeed, self.fail = runs, watch, succeed, fail
        self.progress = [
            Progress(item_count(run.spec), size_of(ranges)) for run, ranges in zip(runs, settled, strict=True)
        ]
        self.total = sum(one.total for one in self.progress)
        self.under_way: dict[tuple[int, int], float] = {}
        self.crashed: int | None = None  # the request with a row that took the engine down

    def follow(self) -> None:
        status = None
        try:
            while status is None:
                events, status = self.watch.tick()
                for event in events:
                    self.take(event)
                self.watch.require_activity()
            if status:
                raise RunError(f"the engine exited with status {status} {self.watch.where}")
        except RunError as problem:
            if self.crashed is None:
                raise
            raise self._after_crash(self.crashed, problem) from None
        for run, progress in zip(self.runs, self.progress, strict=True):
            if run.status == "running":
                if not progress.has_ended and not run.spec.cluster.rank:
                    raise RunError("the engine exited without an error, but did not make every picture")
                self._complete(run, progress)

    def _after_crash(self, index: int, problem: RunError) -> RunError:
        run, progress = self.runs[index], self.progress[index]
        run.failures.crashes_in_a_row += 1
        # Nodes that were started by hand cannot be started again from here.
        may_restart = run.spec.cluster.rank is None and run.failures.crashes_in_a_row < MOST_CRASHES_IN_A_ROW
        if may_restart and progress.settled < progress.total:
            return RowCrashed(problem)
        return RunError(f"{problem}, with {run.failures.text(progress.total)}")

    def take(self, event: Event) -> None:
        kind, index = event.get("event"), event.get("request", 0)
        run, progress = self.runs[index], self.progress[index]
        if kind == "versions":
            for one in self.runs:
                one.worker_versions = {name: text for name, text in event.items() if name != "event"}
        elif kind == "step" and not run.spec.cluster.rank:  # other nodes never hear that an item has ended
            self.under_way[index, _item(event)] = event["step"] / event["steps"]
            settled = sum(one.settled for one in self.progress)
            self.watch.advance(min(1, (settled + sum(self.under_way.values())) / self.total))
        elif kind == "output" and "seconds" in event:  # an item's last file
            self._settle(index, event)
            if "entry" not in event:
                _enter(run, event)
            run.failures.crashes_in_a_row = 0
            progress.made += 1
            progress.timed.append(event)
            progress.busy[event.get("replica", event["prompt"] % run.spec.parallel.dp)] += event["seconds"]
        elif kind == "row_failed" and self.crashed is None:  # each of a replica's ranks may report a crash
            self._settle(index, event)
            self._note_failure(run, event)
            self.crashed = index if event["fatal"] else None
        elif kind == "rehearsal":
            run.metrics["rehearsal"] = {name: event[name] for name in ("distance", "limit", "passed")}
        elif kind == "done":
            run.metrics |= {
                name: event[name]
                for name in ("peak_memory_gib", "compile_seconds")
                if event.get(name) is not None
            }
            progress.has_ended = True
            # The last run also answers for the engine's exit status, so it waits for that.
            if run.status == "running" and run is not self.runs[-1]:
                try:
                    self._complete(run, progress)
                except RunError as problem:
                    self.fail(run, problem)

    def _settle(self, index: int, event: Event) -> None:
        self.progress[index].settled += 1
        self.under_way.pop((index, _item(event)), None)

    def _note_failure(self, run: Run, event: Event) -> None:
        reason = f"{event['label']}: {event['reason']}"
        run.failures.add(event["item"], event["prompt"], reason)
        run.metrics["failed_prompts"] = run.failures.prompts
        if run.failures.count == len(run.failures.reasons) and item_count(run.spec) > 1:
            self.watch.observer.warn(f"no output for {reason}")

    def _complete(self, run: Run, progress: Progress) -> None:
        assert run.folder is not None
        if timed := progress.timed:
            run.metrics |= {
                "seconds_per_image": median(event["seconds"] for event in timed),
                "seconds_per_step": median(event["seconds_per_step"] for event in timed),
                "images_per_minute": 60 * progress.made / max(*progress.busy.values(), 1e-6),
            }
        if skipped := [event["skipped_steps"] for event in timed if event.get("skipped_steps") is not None]:
            run.metrics["skipped_steps"] = fmean(skipped)
        if run.failures.count:
            raise RunError(run.failures.text(progress.total))
        if not run.spec.cluster.rank:  # only node 0 gets the outputs
            if progress.settled < progress.total:
                raise RunError(f"the engine made {progress.settled:,} of {progress.total:,} pictures")
            if lost := progress.total - tally(run.folder, run.spec.image.count).items:
                raise RunError(
                    f"what the engine reported is missing or empty, for {lost:,} of {progress.total:,}"
                )
            if run.spec.rehearse and not run.metrics.get("rehearsal", {}).get("passed"):
                raise RunError("the rehearsal does not match one process")
        self.succeed(run)
