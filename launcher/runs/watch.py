"""Follow a job through its log: phases, workers' events, silence and death."""

import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from pathlib import Path
from typing import TypeVar

from launcher.core.errors import RunError
from launcher.core.launch import Launch
from launcher.core.log_file import MOST_BYTES, TAIL_BYTES, cut_middle
from launcher.runs.observer import Observer
from launcher.runs.signals import Interrupted, StopRequest
from launcher.schedulers import LOG_FILE
from launcher.schedulers.interface import Job
from launcher.schedulers.process.relay import Event, find_event

T = TypeVar("T")
TICK_SECONDS, IDLE_TICK_SECONDS = 0.05, 0.5
READ_BYTES = 4 * 2**20
LONGEST_LINE = 2**16
STAGE = re.compile(r"(?<![a-z])stage[-_ =]?(?:id[=: ]+)?(\d+)", re.IGNORECASE)


class Watch:
    def __init__(
        self, job: Job, folder: Path, launch: Launch, stop: StopRequest, observer: Observer, engine: str
    ) -> None:
        self.job, self.log, self.spec, self.server = (
            job,
            folder / LOG_FILE,
            launch.spec,
            launch.backend.server,
        )
        self.launch, self.stop, self.observer, self.engine = launch, stop, observer, engine
        self.phase = "starting"
        self.stage = ""
        self.listening: set[int] = set()  # ports
        self.ready = False
        self._reported_dead: str | None = None
        self.phase_seconds: dict[str, float] = {}
        self.began = self._phase_began = self._heard = time.monotonic()
        self._offset, self._pending, self._touched = 0, b"", 0
        self._behind = False
        self.on_phase: Callable[[str], None] = lambda phase: None
        observer.phase(engine, self.phase)

    @property
    def where(self) -> str:
        return f"while {self.phase}{self.stage}"

    def enter(self, phase: str, stage: str = "") -> None:
        now = time.monotonic()
        self.phase_seconds[self.phase] = round(
            self.phase_seconds.get(self.phase, 0) + now - self._phase_began, 3
        )
        self._phase_began = now
        if (phase, stage) != (self.phase, self.stage):
            self.phase, self.stage = phase, stage
            self.observer.phase(self.engine, phase + stage)
            self.on_phase(phase)

    def advance(self, fraction: float) -> None:
        self.observer.advance(self.engine, fraction)

    @property
    def is_serving(self) -> bool:
        """A server that stays up has started, or this is a follower, which cannot tell. Nothing is urgent."""
        return self.spec.stays_up and (self.phase == "serving" or bool(self.spec.cluster.rank))

    def tick(self, seconds: float | None = None) -> tuple[list[Event], int | None]:
        """Wait a moment. Gives the workers' new events, and the exit status once all are read."""
        if seconds is None:
            seconds = IDLE_TICK_SECONDS if self.is_serving else TICK_SECONDS
        if self.stop.wait(0 if self._behind else seconds):
            raise Interrupted
        status = self.job.poll()
        if status is None and (reason := self.job.waiting()):
            self.enter(f"waiting: {reason}")
            self.began = self._heard = time.monotonic()
        elif self.phase.startswith("waiting: "):
            self.enter("starting")
        events = self.new_events()
        if self.is_serving and self._offset > MOST_BYTES:  # only what has been read is dropped
            self._offset -= cut_middle(self.log, self._offset - TAIL_BYTES)
        return events, status if self._offset >= self._log_size() else None

    def new_events(self) -> list[Event]:
        return [event for line in self._new_lines() if (event := self._note(line))]

    def require_activity(self) -> None:
        """Silence is a hang unless data is moving, which the guardian shows by touching the log."""
        limit = self.spec.timeouts.silence
        if (touched := touched_at(self.log)) != self._touched:
            self._touched, self._heard = touched, time.monotonic()
        if time.monotonic() - self._heard > limit:
            raise RunError(f"it hung {self.where}: no output for {limit:g} s (timeouts.silence)")

    def pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self.require_server(min(left, IDLE_TICK_SECONDS) if self.is_serving else TICK_SECONDS)

    def require_server(self, seconds: float | None = None) -> None:
        """One tick of a job that must stay up."""
        status = self.tick(seconds)[1]
        if lost := self._reported_dead or self.job.lost(self.ready):
            raise RunError(f"{lost} died {self.where}")
        if status is not None:
            raise RunError(f"the server exited with status {status} {self.where}")

    def during(self, work: Callable[[], T]) -> T:
        """Do blocking work, such as a request, without losing sight of the server or of Ctrl-C."""
        result = in_background(work)
        while not result.done():
            self.require_server(TICK_SECONDS)
        return result.result()

    def _log_size(self) -> int:
        try:
            return self.log.stat().st_size
        except FileNotFoundError:
            return 0

    def _new_lines(self) -> list[str]:
        size = self._log_size()
        self._behind = size - self._offset > READ_BYTES
        if size <= self._offset:
            if self.is_serving:  # someone may have emptied it
                self._offset = size
            return []
        with self.log.open("rb") as log:
            log.seek(self._offset)
            chunk = log.read(READ_BYTES)
        self._offset += len(chunk)
        self._heard = time.monotonic()
        text = self._pending + chunk
        whole = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        self._pending = text[whole:][-LONGEST_LINE:]
        if self.ready and b"@launch" not in text:
            return []
        return [line.decode(errors="replace") for line in text[:whole].splitlines()]

    def _note(self, line: str) -> Event | None:
        if found := find_event(line):
            event = found[1]
            if event["event"] == "phase" and not self.ready:
                self.enter(str(event.get("name")))
            if event["event"] == "failed" and (not self.ready or event.get("final")):
                raise RunError(event.get("reason"))
            if event["event"] == "lost":
                self._reported_dead = self._reported_dead or str(event.get("name"))
                self.job.blame(found[0].strip("[] "))
            if event["event"] == "listening":
                self.listening.add(event.get("port", 0))
            return event
        if not self.ready and self.server:
            if dead := self.server.dead_worker.search(line):
                self._reported_dead = dead[1]
            phase = next((name for name, sign in self.server.phases.items() if sign.search(line)), None)
            if phase:
                self.enter(phase, self._stage_in(line) or self.stage)
        return None

    def _stage_in(self, line: str) -> str:
        found = STAGE.search(line)
        names = [name for name, stage in self.spec.stages.items() if found and stage.id == int(found[1])]
        return f" in stage {names[0]}" if names else ""


def touched_at(log: Path) -> int:
    try:
        return log.stat().st_mtime_ns
    except FileNotFoundError:
        return 0


def in_background(work: Callable[[], T]) -> Future[T]:
    """In a thread that does not keep the launcher from exiting, and that knows this call's secrets."""
    result: Future[T] = Future()

    def attempt() -> None:
        try:
            result.set_result(work())
        except Exception as problem:
            result.set_exception(problem)

    threading.Thread(target=copy_context().run, args=(attempt,), daemon=True).start()
    return result
