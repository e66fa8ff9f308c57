"""Execute runs that share one engine, and keep their records true whatever happens."""

import os
import time
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, field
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
from launcher.runs.records import new_folder, owning, parent_of, write_run
from launcher.runs.run import Run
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
    watch: Watch | None = None
    began: float = 0.0
    diagnosis: list["LogFinding"] = field(default_factory=list)

    def execute(self) -> list[Run]:
        """Gives the runs that never had their turn because an earlier one broke the engine."""
        self.began = time.monotonic()
        try:
            with claimed(self.launch, self.folder) as launch:
                if launch is not self.launch:
                    self.placed, self.runs[0].plan = launch, plan_launch(launch)
                self._start_and_follow()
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
            self.observer.engine_ended(self.engine)
        return self._unfinished()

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
            _, job, notice = submit(launch, plan, self.folder)
        if job is None:
            self.observer.say(notice)
            for run in self.runs:
                run.status = "planned"
                write_run(run, self.policy)
            self.runs = []
            return
        try:
            self.watch = Watch(job, self.folder, launch, self.stop, self.observer, self.engine)
            if plan.server:
                from launcher.runs.follow_server import follow_server

                follow_server(self.runs, self.watch, self._ready, self._succeed, self._fail)
            else:
                Batch(self.runs, self.watch, self._succeed).follow()
        except Interrupted:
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
            run.folder.mkdir(exist_ok=True)
            _set_old_log_aside(run.folder)
            if run is not first:
                (run.folder / LOG_FILE).symlink_to(Path("..", self.folder.name, LOG_FILE))
                run.plan = plan_launch(run.launch) if plan.server is None else plan
            write_run(run, self.policy)
        for name, text in plan.files.items():
            write_atomically(self.folder / name, text)
        return plan

    def _with_every_request(self, plan: Plan) -> Plan:
        with_requests = self.runs[0].launch.backend.with_requests
        requests = [(run.spec, os.path.relpath(f"{run.folder}/outputs", self.folder)) for run in self.runs]
        return with_requests(plan, requests, self.warm_up) if with_requests else plan

    def _ready(self, run: Run) -> None:
        write_run(run, self.policy)
        self.observer.ready(run)

    def _succeed(self, run: Run) -> None:
        run.status = "succeeded"
        try:
            self._record(run)
        except OSError:
            run.status = "running"
            raise

    def _fail(self, run: Run, problem: RunError) -> None:
        self._end([run], "failed", problem)

    def _end(self, runs: list[Run], status: str, problem: Exception | None = None) -> None:
        for run in runs:
            run.status = "failed" if status == "failed" else "interrupted"
            run.error, run.diagnosis = scrub(str(problem)) if problem else None, self.diagnosis
            with suppress(OSError):  # on a full disk the record stays "running", which reads as interrupted
                self._record(run)

    def _record(self, run: Run) -> None:
        if self.watch:
            self.watch.enter(self.watch.phase, self.watch.stage)
            run.metrics["phase_seconds"] = dict(self.watch.phase_seconds)
        run.metrics["seconds"] = round(time.monotonic() - self.began, 3)
        write_run(run, self.policy)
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
    with owning(run.folder):
        Runner([run], policy, stop, observer, run.spec.model.name).execute()
    return run
