"""Submit a job, follow it and cancel it."""

import re
import subprocess
import time
from contextlib import suppress
from math import ceil
from pathlib import Path

from msgspec.structs import replace

from launcher.core.command import EVERYWHERE
from launcher.core.errors import RunError
from launcher.core.plan import Plan, Server
from launcher.core.secrets import Secrets, child_env, scrub
from launcher.schedulers import LOG_FILE
from launcher.schedulers.interface import Place
from launcher.schedulers.slurm.options import DRAIN_SIGNAL
from launcher.schedulers.slurm.status import (
    ACTIVE,
    COMMAND_SECONDS,
    KILL_WAIT_SECONDS,
    QUEUED,
    QUICKEST_SECONDS,
    SLOWEST_SECONDS,
    STATUS_FILE,
    Queued,
    ask_queue,
    cancel,
    has_left_queue,
    read_status,
)

SUBMIT = 'trap "" PIPE; job=$("$@") || exit; echo "${job%%;*}"'
# The launcher holds this shell's input, so the job is cancelled even when the launcher gets SIGKILL.
HOLD = "; job=${job%%;*}; read -r _"
CANCEL = '; scancel --quiet "$job"'
DRAIN = (
    '; scancel --quiet --state=RUNNING --signal={signal} "$job"; left={seconds}; '
    'while [ "$left" -gt 0 ] && [ "$(squeue --noheader --jobs="$job" --format=%T)" = RUNNING ]; '
    "do sleep 2; left=$((left - 2)); done"
)
# The job inherits the submitter's variables, but these describe the submitter's machine.
OF_THIS_MACHINE = re.compile(
    r"(CUDA|NVIDIA|ASCEND|ASCEND_RT)_VISIBLE_DEVICES|(OMP|MKL|OPENBLAS)_NUM_THREADS|OMP_PLACES"
    r"|VLLM_HOST_IP|HCCL_IF_IP|VLLM_CPU_OMP_THREADS_BIND"
)
# From within another job, these would shape our srun.
OF_THIS_JOB = re.compile(r"SLURM_(MEM_|CPU_BIND|CPUS_PER_|GPUS|TRES_|NTASKS|NPROCS|DISTRIBUTION|STEP_)\w*")


def within_the_nodes(plan: Plan, gib: int | None, partition: object) -> Plan:
    """Where no node has the memory that we would ask for, ask for all of one's.

    Our figure has room to spare, and a site that does not schedule memory lists 1 MB for each node.
    """
    if not gib:
        return plan
    argv = ["sinfo", "--noheader", "--exact", "--format=%P %m"]
    argv += [f"--partition={partition}"] if partition else []
    with suppress(OSError, subprocess.TimeoutExpired):
        shown = subprocess.run(argv, capture_output=True, errors="replace", timeout=COMMAND_SECONDS).stdout
        rows = re.findall(r"(?m)^(\S+) (\d+)", shown)
        sizes = [int(size) for name, size in rows if partition or name.endswith("*")]  # * marks the default
        if sizes and max(sizes) < gib * 1024:
            *submit, script = plan.submit or ()
            return replace(plan, submit=(*submit, "--mem=0", script))
    return plan


def job_env(secrets: Secrets) -> dict[str, str]:
    env = child_env(secrets)
    forms = (OF_THIS_MACHINE, OF_THIS_JOB) if "SLURM_JOB_ID" in env else (OF_THIS_MACHINE,)
    return {name: value for name, value in env.items() if not any(form.fullmatch(name) for form in forms)}


def submit_argv(plan: Plan, folder: Path) -> list[str]:
    """Slurm expands % in the log's whole path, unless that holds a backslash, which it then removes."""
    *argv, script = plan.submit or ()
    log = str(folder.resolve() / LOG_FILE)
    literal = log.replace("\\", "\\\\") if "\\" in log else log.replace("%", "%%")
    return [*argv, *([f"--output={literal}"] if literal != log else []), script]


def sbatch(
    plan: Plan, secrets: Secrets, folder: Path, shell_script: str
) -> tuple[str, "subprocess.Popen[bytes]"]:
    (folder / STATUS_FILE).unlink(missing_ok=True)  # of an earlier try
    with (folder / LOG_FILE).open("ab") as log:
        shell = subprocess.Popen(
            ["/bin/sh", "-c", shell_script, "sh", *submit_argv(plan, folder)],
            cwd=folder,
            env=job_env(secrets),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    assert shell.stdout
    job = shell.stdout.readline().decode(errors="replace").strip()
    if not job.isdigit():
        shell.communicate()
        said = (folder / LOG_FILE).read_text(encoding="utf-8", errors="replace").strip()
        raise RunError(f"Slurm did not take the job: {scrub(said or job)}")
    return job, shell


def submit_detached(plan: Plan, secrets: Secrets, folder: Path) -> str:
    job, shell = sbatch(plan, secrets, folder, SUBMIT)
    shell.communicate()
    return job


class SlurmJob:
    def __init__(self, plan: Plan, secrets: Secrets, folder: Path, grace: float, drains: bool) -> None:
        self.folder, self.grace = folder, grace
        drain = DRAIN.format(signal=DRAIN_SIGNAL, seconds=ceil(grace)) if drains else ""
        self.id, self.holder = sbatch(plan, secrets, folder, SUBMIT + HOLD + drain + CANCEL)
        self.queued = Queued("PENDING")
        self.asked_at = self.changed_at = time.monotonic()
        self.exit: int | None = None

    def waiting(self) -> str | None:
        state, reason = self._queued()
        if state in QUEUED:
            why = f" ({reason})" if reason not in ("", "None") else ""
            return f"Slurm job {self.id} is {state.lower()}{why}"
        # Time-outs count again once a job has run for a while without reporting, as with a stuck setup line.
        fresh = time.monotonic() - self.changed_at < KILL_WAIT_SECONDS
        started = read_status(self.folder).host
        return f"Slurm job {self.id} is starting" if state in ACTIVE and fresh and not started else None

    def place(self, server: Server) -> Place | None:
        status = read_status(self.folder)
        host = status.host if server.host in EVERYWHERE else server.host
        return Place(host, status.port) if host and status.port else None

    def hurry(self) -> None:
        cancel(self.id)

    def poll(self) -> int | None:
        if self.exit is None:
            self.exit = self._ended()
        return self.exit

    def lost(self, ready: bool) -> str | None:
        return None  # each node watches its own workers, and srun then ends the job

    def stop(self) -> None:
        if self.holder.returncode is not None:
            return
        if self.exit is not None:  # it is ending by itself, and should not be accounted as cancelled
            has_left_queue(self.id, self.grace)
        self.holder.communicate()
        has_left_queue(self.id, self.grace)

    def _ended(self) -> int | None:
        status, (state, reason) = read_status(self.folder), self._queued()
        if status.exit is not None:
            return status.exit
        if state in ACTIVE:
            return None
        if state == "COMPLETED":  # a network file system may not show the status file yet
            return 0
        with (self.folder / LOG_FILE).open("a", encoding="utf-8") as log:
            log.write(f"slurm: error: job {self.id} ended as {state} {reason}\n")
        return 1

    def _queued(self) -> Queued:
        now = time.monotonic()
        if now - self.asked_at >= min(max((now - self.changed_at) / 10, QUICKEST_SECONDS), SLOWEST_SECONDS):
            queued = ask_queue(self.id)
            self.asked_at = time.monotonic()
            if queued.state != self.queued.state:
                self.changed_at = self.asked_at
            self.queued = queued
        return self.queued
