"""Keep the records of runs that share one engine true, and the first one's line in `launch ps`."""

import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from launcher.core.errors import RunError
from launcher.core.plan import Plan
from launcher.core.secrets import scrub
from launcher.judge import Policy
from launcher.runs.batches.index import has_index, tally, tidy
from launcher.runs.by_hand import is_started_by_hand
from launcher.runs.observer import Observer
from launcher.runs.records import record_of, write_run
from launcher.runs.run import Refusal, Run, Status
from launcher.runs.services.listing import Listing
from launcher.runs.signals import StopRequest
from launcher.runs.watch import Watch
from launcher.schedulers import LOG_FILE
from launcher.schedulers.dispatch import plan_launch

if TYPE_CHECKING:
    from launcher.diagnose import LogFinding

WORKING_PHASES = {"warming up", "generating", "comparing", "measuring"}


@dataclass
class Recorder:
    runs: list[Run]
    policy: Policy
    observer: Observer
    began: float = field(default_factory=time.monotonic)
    watch: Watch | None = None
    listing: Listing | None = None
    diagnosis: list["LogFinding"] = field(default_factory=list)
    has_served: bool = False  # a server that stays up has been ready

    @property
    def unfinished(self) -> list[Run]:
        return [run for run in self.runs if run.status in ("planned", "running")]

    @property
    def has_worked(self) -> bool:
        return self.watch is not None and bool(WORKING_PHASES & {self.watch.phase, *self.watch.phase_seconds})

    def enlist(self, stop: StopRequest) -> None:
        first = self.runs[0]
        if is_started_by_hand(first) or (first.spec.in_pod and not first.spec.is_followed):
            return  # nothing will be started
        self.listing = Listing(first, self.policy, stop, self._moved)
        first.name = self.listing.service.name
        if problem := self.listing.problem:
            first.name = first.dir
            self.observer.warn(f"`launch ps` will not list this run, so name it by its folder: {problem}")

    def _moved(self, folder: Path) -> None:
        self.runs[0].folder = folder
        if self.watch:
            self.watch.log = folder / LOG_FILE

    def note(self, **changes: object) -> None:
        if self.listing:
            self.listing.update(**changes)

    def follow(self, watch: Watch) -> None:
        self.watch, watch.on_phase = watch, self._entered

    def _entered(self, phase: str) -> None:
        if phase.startswith("waiting: "):
            state = phase
        elif self.has_served:
            state = "ready" if self.watch and self.watch.is_serving else "restarting"
        else:
            state = "running" if phase in WORKING_PHASES else "loading"
        if self.listing and state != self.listing.service.state:
            self.note(state=state)

    def starting(self, plan: Plan) -> None:
        first = self.runs[0]
        for run in self.runs:
            assert run.folder is not None and first.folder is not None
            run.plan, run.status, run.outputs = plan, "running", []
            run.folder.mkdir(parents=True, exist_ok=True)
            if not run.crashes:
                _set_old_log_aside(run.folder)
            if run is not first:
                (run.folder / LOG_FILE).symlink_to(Path("..", first.folder.name, LOG_FILE))
                run.plan = plan_launch(run.launch) if plan.server is None else plan
            self.save(run)

    def started(self, plan: Plan | None) -> None:
        """With the plan that its scheduler made of it, if any. A batch job's runs keep their own files."""
        for run in self.runs:
            if plan and run.plan:
                run.plan = plan if plan.server else structs.replace(plan, files=run.plan.files)
                self.save(run)

    def ready(self, run: Run) -> None:
        self.save(run, state="ready" if run.spec.stays_up else "running")
        self.has_served = run.spec.stays_up

    def save(self, run: Run, **listed: object) -> None:
        if self.listing and run is self.runs[0]:
            self.listing.follow_folder()
        try:
            write_run(run, self.policy)
        except OSError:
            if not self.has_served:  # a full disk is no reason to give up a server that has worked
                raise
        if run is self.runs[0]:
            with suppress(OSError):
                self.note(record=record_of(run, self.policy), **listed)

    def succeed(self, run: Run) -> None:
        run.status = "succeeded"
        try:
            self._finish(run)
        except OSError:
            run.status = "running"
            raise

    def fail(self, run: Run, problem: RunError) -> None:
        self.end([run], "failed", problem)

    def refuse(self, refusal: Refusal) -> None:
        for run in self.runs:
            findings = (refusal.finding, *run.judgement.findings)
            run.judgement, run.plan = replace(run.judgement, findings=findings, verdict="reject"), None
        self.end(self.runs, "refused", refusal)

    def end(self, runs: list[Run], status: Status, problem: Exception | None = None) -> None:
        for run in runs:
            run.status = status
            run.error, run.diagnosis = scrub(str(problem)) if problem else None, self.diagnosis
            with suppress(OSError):  # on a full disk the record stays "running", which reads as interrupted
                self._finish(run)

    def _finish(self, run: Run) -> None:
        if run.folder and has_index(run.folder):
            with suppress(OSError):  # the next try does it, once the disk has room
                tidy(run.folder)
            made = tally(run.folder, run.spec.image.count)
            run.outputs, run.metrics["output_count"] = made.listed, made.files
        if self.watch:
            self.watch.enter(self.watch.phase, self.watch.stage)
            run.metrics["phase_seconds"] = dict(self.watch.phase_seconds)
        run.metrics["seconds"] = round(time.monotonic() - self.began, 3)
        self.save(run)
        self.observer.run_finished(run)


def _set_old_log_aside(folder: Path) -> None:
    log = folder / LOG_FILE
    if log.is_symlink():
        log.unlink()
    elif log.exists():
        log.rename(next(old for n in count(1) if not (old := folder / f"log.{n}.txt").exists()))
