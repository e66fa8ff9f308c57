"""Execute runs that share one engine, and keep their records true whatever happens."""

import os
import shlex
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from launcher.core.errors import RunError, UsageError
from launcher.core.files import write_atomically
from launcher.core.launch import Launch
from launcher.core.plan import Plan
from launcher.core.secrets import scrub
from launcher.judge import Policy
from launcher.runs.batch import Batch
from launcher.runs.by_hand import is_started_by_hand, node_commands
from launcher.runs.claims import claimed
from launcher.runs.observer import Observer
from launcher.runs.records import new_folder, owning, parent_of, record_of, write_run
from launcher.runs.run import Refusal, Run, Status
from launcher.runs.services.listing import Listing
from launcher.runs.services.restarts import Restarts
from launcher.runs.signals import Interrupted, StopRequest
from launcher.runs.watch import TICK_SECONDS, Watch, in_background
from launcher.schedulers import LOG_FILE
from launcher.schedulers.dispatch import plan_launch, submit
from launcher.schedulers.interface import Job
from launcher.schedulers.process.grace import drain_seconds

if TYPE_CHECKING:
    from launcher.diagnose import LogFinding

LAST_WORDS_SECONDS = 1.0
WORKING_PHASES = {"warming up", "generating", "comparing", "measuring"}


class Left(Exception):
    """The server is left to its cluster, which needs no launcher to keep it up."""


@dataclass
class Runner:
    """Does runs that differ only in their request on one engine, started in the first run's folder."""

    runs: list[Run]
    policy: Policy
    stop: StopRequest
    observer: Observer
    engine: str  # what the observer calls it
    warm_up: bool = False
    placed: Launch | None = None  # the first run's launch on the devices that a sweep gave it
    detached: Callable[[], bool] | None = None  # under --detach: waits to hear whether the server is to stay
    watch: Watch | None = None
    listing: Listing | None = None
    began: float = 0.0
    diagnosis: list["LogFinding"] = field(default_factory=list)

    def execute(self) -> list[Run]:
        """Gives the runs that never had their turn because an earlier one broke the engine."""
        first, self.began = self.runs[0], time.monotonic()
        self.restarts = Restarts(first)
        try:
            self._enlist(first)
            asked, ignore = first.judgement.case.spec, self.policy.ignore
            with claimed(self.launch, self.folder, asked=asked, ignore=ignore) as launch:
                if launch is not self.launch:
                    for decision in launch.decisions[len(self.launch.decisions) :]:
                        self.observer.say(decision)
                    self.placed, first.plan = launch, plan_launch(launch)
                while not self._try():
                    pass
        except Left:
            return []
        except Refusal as refusal:
            for run in self.runs:
                findings = (refusal.finding, *run.judgement.findings)
                run.judgement, run.plan = replace(run.judgement, findings=findings, verdict="reject"), None
            self._end(self.runs, "refused", refusal)
        except Interrupted:
            self._end(self._unfinished(), "interrupted")
        except KeyboardInterrupt:  # in a program that has no handler for Ctrl-C
            self._end(self._unfinished(), "interrupted")
            raise
        except (RunError, UsageError, OSError) as problem:
            worked = self.watch is not None and bool(
                WORKING_PHASES & {self.watch.phase, *self.watch.phase_seconds}
            )
            # A failure while loading fails every run. A later one fails only the run in progress.
            # The runs on a rehearsed server share its verdict.
            alone = worked and not (self.launch.spec.rehearse and self.launch.backend.server)
            self._end(self._unfinished()[:1] if alone else self._unfinished(), "failed", problem)
        finally:
            if self.listing:
                self.listing.close()
            self.observer.engine_ended(self.engine)
        return self._unfinished()

    def _enlist(self, first: Run) -> None:
        if is_started_by_hand(first) or (first.spec.in_pod and not first.spec.is_followed):
            return  # nothing will be started
        self.listing = Listing(first, self.policy, self.stop, self._moved)
        first.name = self.listing.service.name
        if problem := self.listing.problem:
            first.name = first.dir
            self.observer.warn(f"`launch ps` will not list this run, so name it by its folder: {problem}")

    def _moved(self, folder: Path) -> None:
        self.runs[0].folder = folder
        if self.watch:
            self.watch.log = folder / LOG_FILE

    def _try(self) -> bool:
        """One start of the engine. Gives False where it has crashed, and is now to start again."""
        try:
            self._start_and_follow()
        except RunError as crash:
            if not self.restarts.applies:
                raise
            if self.stop.is_set():
                raise Interrupted from None
            seconds, notice = self.restarts.after(crash, self.diagnosis)
            self.diagnosis = []
            self._save(self.runs[0], "restarting")
            self.observer.warn(notice)
            if self.stop.wait(seconds):
                raise Interrupted from None
            return False
        return True

    def _unfinished(self) -> list[Run]:
        return [run for run in self.runs if run.status in ("planned", "running")]

    @property
    def launch(self) -> Launch:
        return self.placed or self.runs[0].launch

    @property
    def folder(self) -> Path:
        assert self.runs[0].folder is not None
        return self.runs[0].folder

    def _start_and_follow(self) -> None:
        plan = self._prepare()
        launch = self.launch
        if is_started_by_hand(self.runs[0]):
            job, notice = None, node_commands(self.runs[0], self.policy, parent_of(self.folder))
        else:
            handle, job, notice = submit(launch, plan, self.folder)
            if self.listing:
                self.listing.update(handle=handle)
        if job is None:
            self.observer.say(notice)
            for run in self.runs:
                run.status = "planned"
                self._save(run)
            self.runs = []
            return
        try:
            self.watch = Watch(job, self.folder, launch, self.stop, self.observer, self.engine)
            self.watch.on_phase = self._entered
            if plan.server:
                from launcher.runs.follow_server import follow_server

                if launch.spec.cluster.rank and launch.spec.stays_up:  # only node 0 can tell any more
                    self._ready(self.runs[0])
                follow_server(self.runs, self.watch, self._ready, self._succeed, self._fail)
            else:
                Batch(self.runs, self.watch, self._succeed).follow()
        except Interrupted:
            if launch.spec.in_pod and self.restarts.was_ready and self.stop.is_by_the_system:
                self._leave(job)
            if self.listing:
                self.listing.update(state="stopping")
            if (drain := drain_seconds(launch)) and self.watch and self.watch.ready:
                self.observer.say(f"Requests in flight get up to {drain:g} s. Ctrl-C again stops it at once.")
            raise
        except RunError:
            if job.poll() is None:
                time.sleep(LAST_WORDS_SECONDS)
            self.diagnosis = _diagnosed(self.folder / LOG_FILE)  # before our stop adds errors of its own
            raise
        finally:
            self._stop(job)

    def _leave(self, job: Job) -> None:
        if leave := getattr(job, "leave", None):
            leave()
            raise Left

    def _stop(self, job: Job) -> None:
        stopped = in_background(job.stop)
        while not wait([stopped], TICK_SECONDS).done:
            if self.stop.repeated:
                job.hurry()
                break
        stopped.result()

    def _prepare(self) -> Plan:
        first = self.runs[0]
        assert first.plan is not None
        plan = self._with_every_request(first.plan)
        for run in self.runs:
            assert run.folder is not None
            run.plan, run.status, run.outputs = plan, "running", []
            run.folder.mkdir(parents=True, exist_ok=True)
            if not run.crashes:
                _set_old_log_aside(run.folder)
            if run is not first:
                (run.folder / LOG_FILE).symlink_to(Path("..", self.folder.name, LOG_FILE))
                run.plan = plan_launch(run.launch) if plan.server is None else plan
            self._save(run)
        for name, text in plan.files.items():
            if not (first.crashes and (self.folder / name).exists()):
                write_atomically(self.folder / name, text)
        return plan

    def _with_every_request(self, plan: Plan) -> Plan:
        with_requests = self.runs[0].launch.backend.with_requests
        requests = [(run.spec, os.path.relpath(f"{run.folder}/outputs", self.folder)) for run in self.runs]
        return with_requests(plan, requests, self.warm_up) if with_requests else plan

    def _save(self, run: Run, state: str | None = None) -> None:
        if self.listing:
            self.listing.follow_folder()
            if run is self.runs[0]:
                self.listing.update(record=record_of(run, self.policy), **{"state": state} if state else {})
        # A full disk is no reason to give up a server that has worked.
        with suppress(*[OSError] * self.restarts.was_ready):
            write_run(run, self.policy)

    def _entered(self, phase: str) -> None:
        if phase.startswith("waiting: "):
            state = phase
        elif self.restarts.was_ready:
            state = "ready" if phase.startswith("serving") else "restarting"
        else:
            state = "running" if phase in WORKING_PHASES else "loading"
        if self.listing and state != self.listing.service.state:
            self.listing.update(state=state)

    def _ready(self, run: Run) -> None:
        self._save(run, "ready" if run.spec.stays_up else "running")
        if run.spec.stays_up:
            self.restarts.ready()
            if not self.detached:
                self.observer.say(f"\nCtrl-C stops it, and so does: launch stop {shlex.quote(str(run.name))}")
        self.observer.ready(run)
        if self.watch and run.spec.in_pod and self.detached and self.detached():
            self._leave(self.watch.job)

    def _succeed(self, run: Run) -> None:
        run.status = "succeeded"
        try:
            self._record(run)
        except OSError:
            run.status = "running"
            raise

    def _fail(self, run: Run, problem: RunError) -> None:
        self._end([run], "failed", problem)

    def _end(self, runs: list[Run], status: Status, problem: Exception | None = None) -> None:
        for run in runs:
            run.status = status
            run.error, run.diagnosis = scrub(str(problem)) if problem else None, self.diagnosis
            with suppress(OSError):  # on a full disk the record stays "running", which reads as interrupted
                self._record(run)

    def _record(self, run: Run) -> None:
        if self.watch:
            self.watch.enter(self.watch.phase, self.watch.stage)
            run.metrics["phase_seconds"] = dict(self.watch.phase_seconds)
        run.metrics["seconds"] = round(time.monotonic() - self.began, 3)
        self._save(run)
        self.observer.run_finished(run)


def _diagnosed(log: Path) -> list["LogFinding"]:
    from launcher.diagnose import diagnose

    return diagnose(log) if log.is_file() else []


def _set_old_log_aside(folder: Path) -> None:
    log = folder / LOG_FILE
    if log.is_symlink():
        log.unlink()
    elif log.exists():
        log.rename(next(old for n in count(1) if not (old := folder / f"log.{n}.txt").exists()))


def start_run(run: Run, policy: Policy, output: Path, stop: StopRequest, observer: Observer) -> Run:
    run.folder = new_folder(output, run.spec.model.name)
    observer.run_started(run)
    with owning(run.folder), stop.for_one_run() as own_stop:
        Runner([run], policy, own_stop, observer, run.spec.model.name).execute()
    return run
