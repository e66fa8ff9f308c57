"""When a crashed server is started again, and what is kept of each crash."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from launcher.core.errors import RunError
from launcher.core.log_file import CRASH_FOLDER, cut_middle
from launcher.core.secrets import scrub
from launcher.runs.run import Crash, Run
from launcher.schedulers import LOG_FILE

if TYPE_CHECKING:
    from launcher.diagnose import LogFinding

FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 1, 60
HEALTHY_SECONDS = 600  # once it has been ready for this long, its earlier crashes no longer count
MOST_KEPT = 20  # the first crash, and the newest
KEPT_TAIL_BYTES = 2**20


@dataclass
class Restarts:
    run: Run
    in_a_row: int = 0
    was_ready: bool = False
    ready_at: float | None = None  # of the engine that runs now

    def ready(self) -> None:
        self.was_ready, self.ready_at = True, time.monotonic()

    @property
    def applies(self) -> bool:
        """A first start that fails would only fail again, and a cluster restarts its own pods."""
        return self.was_ready and self.run.spec.serve.restarts > 0 and not self.run.spec.in_pod

    def after(self, problem: Exception, diagnosis: list["LogFinding"]) -> tuple[float, str]:
        """Keep the crash. Give the seconds to wait and what to tell the user, or raise to give up."""
        run, allowed = self.run, self.run.spec.serve.restarts
        if self.ready_at is not None and time.monotonic() - self.ready_at >= HEALTHY_SECONDS:
            self.in_a_row = 0
        self.ready_at, self.in_a_row = None, self.in_a_row + 1
        number, gives_up = run.metrics.get("restarts", 0) + 1, self.in_a_row > allowed
        log = LOG_FILE if gives_up else f"{CRASH_FOLDER}/{number:04d}.txt"
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        self._keep(crash := Crash(number, now, scrub(str(problem)), diagnosis, log))
        if gives_up:
            raise RunError(f"it crashed {self.in_a_row} times in a row (serve.restarts={allowed}): {problem}")
        run.metrics["restarts"] = number
        seconds = min(FIRST_WAIT_SECONDS * 2 ** min(self.in_a_row - 1, 32), LONGEST_WAIT_SECONDS)
        plan = f"restart {self.in_a_row} of {allowed} in {seconds:g} s. The log so far is in {log}"
        self._begin_log(log, f"[launch: {plan}]\n")
        cause = diagnosis[0].message.partition("\n")[0] if diagnosis else ""
        return seconds, f"{crash.error}{f' ({cause})' if cause else ''}: {plan}"

    def _keep(self, crash: Crash) -> None:
        crashes, folder = self.run.crashes, self.run.folder
        assert folder is not None
        crashes.append(crash)
        if len(crashes) > MOST_KEPT:
            with suppress(OSError):
                (folder / crashes.pop(1).log).unlink()

    def _begin_log(self, old_name: str, first_line: str) -> None:
        assert self.run.folder is not None
        log, old = self.run.folder / LOG_FILE, self.run.folder / old_name
        cut_middle(log, log.stat().st_size - KEPT_TAIL_BYTES if log.exists() else 0)
        try:
            old.parent.mkdir(exist_ok=True)
            log.replace(old)
        except OSError:  # as on a full disk. The next start must not read this one's events
            log.unlink(missing_ok=True)
        with suppress(OSError):
            log.write_text(first_line, "utf-8")
