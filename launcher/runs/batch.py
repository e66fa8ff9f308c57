"""Follow a diffusion worker: each of its requests is one run."""

from collections.abc import Callable
from pathlib import Path
from statistics import median

from launcher.core.errors import RunError
from launcher.runs.run import Run
from launcher.runs.watch import Watch
from launcher.schedulers.process.relay import Event

Finish = Callable[[Run], None]


class Batch:
    def __init__(self, runs: list[Run], watch: Watch, finish: Finish) -> None:
        self.runs, self.watch, self.finish = runs, watch, finish
        self.pictures: list[dict[int, Event]] = [{} for _ in runs]
        self.progress: dict[tuple[int, int], float] = {}
        self.total = sum(len(run.spec.prompts) for run in runs)
        self.done: set[int] = set()

    def follow(self) -> None:
        status = None
        while status is None:
            events, status = self.watch.tick()
            for event in events:
                self.take(event)
            self.watch.require_activity()
        if status:
            raise RunError(f"the engine exited with status {status} {self.watch.where}")
        for index, run in enumerate(self.runs):
            if run.status == "running":
                if index not in self.done and not run.spec.cluster.rank:
                    raise RunError("the engine exited without an error, but did not make every picture")
                self._complete(index)

    def take(self, event: Event) -> None:
        kind, index = event.get("event"), event.get("request", 0)
        run = self.runs[index]
        if kind == "versions":
            for one in self.runs:
                one.worker_versions = {name: text for name, text in event.items() if name != "event"}
        elif kind == "step":
            self.progress[index, event["prompt"]] = event["step"] / event["steps"]
            self.watch.advance(sum(self.progress.values()) / self.total)
        elif kind == "output":
            self.pictures[index][event["prompt"]] = event
        elif kind == "rehearsal":
            run.metrics["rehearsal"] = {name: event[name] for name in ("distance", "limit", "passed")}
        elif kind == "done":
            run.metrics["peak_memory_gib"] = event["peak_memory_gib"]
            self.done.add(index)
        # The last run also answers for the engine's exit status, so it waits for that.
        whole = len(self.pictures[index]) == len(run.spec.prompts)
        if index in self.done and whole and run.status == "running" and run is not self.runs[-1]:
            self._complete(index)

    def _complete(self, index: int) -> None:
        run, events = self.runs[index], [event for _, event in sorted(self.pictures[index].items())]
        assert run.folder is not None
        paths = [run.folder / "outputs" / Path(event["path"]).name for event in events]
        one_node_of_several = run.spec.cluster.rank is not None and run.spec.platform.nodes > 1
        if len(paths) < len(run.spec.prompts) and not one_node_of_several:
            raise RunError(f"the engine made {len(paths)} of {len(run.spec.prompts)} pictures")
        if absent := [path for path in paths if not (path.is_file() and path.stat().st_size)]:
            raise RunError(f"the engine reported {absent[0]}, which is missing or empty")
        if (
            run.spec.rehearse
            and not run.spec.cluster.rank
            and not run.metrics.get("rehearsal", {}).get("passed")
        ):
            raise RunError("the rehearsal does not match one process")
        run.outputs = [str(path) for path in paths]
        if events:
            seconds = [event["seconds"] for event in events]
            replicas = run.spec.parallel.dp
            busiest = max(
                sum(e["seconds"] for e in events if e["prompt"] % replicas == n) for n in range(replicas)
            )
            run.metrics |= {
                "seconds_per_image": median(seconds),
                "seconds_per_step": median(event["seconds_per_step"] for event in events),
                "images_per_minute": 60 * len(events) / max(busiest, 1e-6),
            }
        self.finish(run)
