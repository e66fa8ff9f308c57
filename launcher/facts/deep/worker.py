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

import msgspec

from launcher.core.engine_check import EngineCheck, Question
from launcher.core.secrets import child_env, scrub
from launcher.core.tables import WORKERS

ANSWER_SECONDS = 900  # a first import with no bytecode, from a network disk, takes minutes
MOST_WORKERS = 2  # each holds about 1 GiB
MOST_AHEAD = 3  # questions that are tried beside the one in hand
LOG_VARIABLE = "LAUNCH_DEEP_LOG"  # names a file for all that the engine prints


class NoAnswerError(Exception):
    """The worker died or hung."""


class Worker:
    def __init__(self, python: str, question: Question) -> None:
        self.serves = _served(python, question)
        self.scratch = Path(tempfile.mkdtemp(prefix="launch-deep-"))
        with (self.scratch / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [located(python), str(WORKERS / "run_deep.py"), str(self.scratch)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.scratch,
                env=child_env(question.env),
                start_new_session=True,
            )

    def ask(self, question: Question, upcoming: Sequence[Question]) -> EngineCheck | None:
        """None where the engine must be imported anew for it."""
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):
            self.process.stdin.write(msgspec.json.encode([question, *upcoming]) + b"\n")
            self.process.stdin.flush()
        if not select.select([self.process.stdout], [], [], ANSWER_SECONDS)[0]:
            raise NoAnswerError(f"the engine gave no answer in {ANSWER_SECONDS} s")
        try:
            return msgspec.json.decode(self.process.stdout.readline(), type=EngineCheck | None)
        except msgspec.DecodeError:
            last = self._log().strip().rpartition("\n")[2][:300]
            raise NoAnswerError(f"the check ended without an answer{': ' * bool(last)}{last}") from None

    def _log(self) -> str:
        return scrub((self.scratch / "log").read_text(encoding="utf-8", errors="replace"))

    def close(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        with suppress(BrokenPipeError), self.process:
            pass
        if kept := os.environ.get(LOG_VARIABLE):
            with suppress(OSError), Path(kept).open("a", encoding="utf-8") as log:
                log.write(self._log())
        shutil.rmtree(self.scratch, ignore_errors=True)


def located(python: str) -> str:
    """Not resolved, since a link is what puts an interpreter in its environment."""
    return str(Path(shutil.which(python) or python).absolute())


def _served(python: str, question: Question) -> tuple[object, ...]:
    """Ascend's plugin reads the generation as it is imported."""
    return python, question.examiner, question.device["platform"], question.device["series"]


class Workers:
    def __init__(self) -> None:
        self.running: list[Worker] = []
        self.expected: list[tuple[str, Question]] = []  # by interpreter, in the order that they will be put

    def put(self, python: str, question: Question) -> EngineCheck:
        for worker in [one for one in reversed(self.running) if one.serves == _served(python, question)]:
            if answer := self._asked(worker, question):
                return answer
        if len(self.running) >= MOST_WORKERS:
            self.running.pop(0).close()
        self.running.append(Worker(python, question))
        answer = self._asked(self.running[-1], question)
        assert answer, "a new worker answers its first question"
        return answer

    def _asked(self, worker: Worker, question: Question) -> EngineCheck | None:
        ahead = self.expected[: min(os.cpu_count() or 1, MOST_AHEAD)]
        try:
            return worker.ask(
                question, [one for python, one in ahead if _served(python, one) == worker.serves]
            )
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
