"""The process that holds an imported engine. One serves all the questions of a command."""

import os
import select
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import msgspec

from launcher.core.engine_check import EngineCheck, Question
from launcher.core.secrets import child_env, scrub
from launcher.core.site import Site
from launcher.core.tables import WORKERS
from launcher.facts import asking
from launcher.facts.deep import far

ANSWER_SECONDS = 900  # a first import with no bytecode, from a network disk, takes minutes
MOST_WORKERS = 2  # each holds about 1 GiB
MOST_AHEAD = 3  # questions that are tried beside the one in hand
FAR_END_SECONDS = 5
LOG_VARIABLE = "LAUNCH_DEEP_LOG"  # names a file for all that the engine prints


class NoAnswerError(Exception):
    """The worker died or hung."""


class Interpreter(NamedTuple):
    python: str
    site: Site = Site()


class Worker:
    def __init__(self, interpreter: Interpreter, question: Question) -> None:
        self.serves, self.site = _served(interpreter, question), asking.named(interpreter.site)
        self.scratch = Path(tempfile.mkdtemp(prefix="launch-deep-"))
        python, is_far = interpreter.python, self.site.is_far
        self.unsent = far.first_line(python, question, self.site) if is_far else b""
        here = (located(python), str(WORKERS / "run_deep.py"), str(self.scratch))
        with (self.scratch / "log").open("wb") as log:
            self.process = subprocess.Popen(
                self.site.command(python, "-c", far.BOOT) if is_far else here,
                bufsize=0,  # or select would not see what a buffer holds
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.scratch,
                env=None if is_far else child_env(question.env),
                start_new_session=True,
            )

    def ask(self, question: Question, upcoming: Sequence[Question]) -> EngineCheck | None:
        """None where the engine must be imported anew for it."""
        if self.unsent:
            self._send(self.unsent)
            self.unsent = b""
            while (line := self._line()) and line.strip() != far.READY:  # a login script may print first
                pass
        self._send(msgspec.json.encode([question, *upcoming]) + b"\n")
        try:
            return msgspec.json.decode(self._line(), type=EngineCheck | None)
        except msgspec.DecodeError:
            last = self._log().strip().rpartition("\n")[2][:300]
            raise NoAnswerError(f"the check ended without an answer{': ' * bool(last)}{last}") from None

    def _send(self, data: bytes) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            while data:
                data = data[self.process.stdin.write(data) :]

    def _line(self) -> bytes:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], ANSWER_SECONDS)[0]:
            raise NoAnswerError(f"the engine gave no answer in {ANSWER_SECONDS} s")
        return self.process.stdout.readline()

    def _log(self) -> str:
        return scrub((self.scratch / "log").read_text(encoding="utf-8", errors="replace"))

    def close(self) -> None:
        if self.site.is_far:
            with suppress(subprocess.TimeoutExpired):
                self.process.communicate(timeout=FAR_END_SECONDS)  # it ends when its input does
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        with suppress(BrokenPipeError), self.process:
            pass
        asking.remove(self.site)
        if kept := os.environ.get(LOG_VARIABLE):
            with suppress(OSError), Path(kept).open("a", encoding="utf-8") as log:
                log.write(self._log())
        shutil.rmtree(self.scratch, ignore_errors=True)


def located(python: str) -> str:
    """Not resolved, since a link is what puts an interpreter in its environment."""
    return str(Path(shutil.which(python) or python).absolute())


def _served(interpreter: Interpreter, question: Question) -> tuple[object, ...]:
    """Ascend's plugin reads the generation as it is imported."""
    return interpreter, question.examiner, question.device["platform"], question.device["series"]


class Workers:
    def __init__(self) -> None:
        self.running: list[Worker] = []
        self.expected: list[tuple[Interpreter, Question]] = []  # in the order that they will be put
        self.from_afar: dict[Path, EngineCheck] = {}  # not kept on disk: nothing here shows a change there

    def put(self, interpreter: Interpreter, question: Question) -> EngineCheck:
        for worker in [one for one in reversed(self.running) if one.serves == _served(interpreter, question)]:
            if answer := self._asked(worker, question):
                return answer
        if len(self.running) >= MOST_WORKERS:
            self.running.pop(0).close()
        self.running.append(Worker(interpreter, question))
        answer = self._asked(self.running[-1], question)
        assert answer, "a new worker answers its first question"
        return answer

    def _asked(self, worker: Worker, question: Question) -> EngineCheck | None:
        ahead = self.expected[: min(os.cpu_count() or 1, MOST_AHEAD)]
        try:
            return worker.ask(question, [one for asked, one in ahead if _served(asked, one) == worker.serves])
        except NoAnswerError:
            self.running.remove(worker)
            worker.close()
            raise


_workers: ContextVar[Workers | None] = ContextVar("workers", default=None)


@contextmanager
def keeping_workers() -> Iterator[Workers]:
    """Inside it, the engine is imported once. No process outlives the outermost."""
    if (workers := _workers.get()) is not None:
        yield workers
        return
    token = _workers.set(workers := Workers())
    try:
        yield workers
    finally:
        _workers.reset(token)
        for worker in workers.running:
            worker.close()
