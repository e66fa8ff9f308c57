"""Submit a job, follow it and cancel it."""

import re
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from launcher.core.errors import RunError
from launcher.core.plan import Plan, Server
from launcher.core.secrets import Secrets, child_env, scrub
from launcher.core.site import Site
from launcher.schedulers import LOG_FILE
from launcher.schedulers.interface import Job, Place
from launcher.schedulers.slurm.runtimes import from_outside
from launcher.schedulers.slurm.status import (
    ACTIVE,
    KILL_WAIT_SECONDS,
    QUEUED,
    QUICKEST_SECONDS,
    SLOWEST_SECONDS,
    STATUS_FILE,
    Queued,
    ask,
    ask_queue,
    place_in,
    read_status,
)
from launcher.schedulers.slurm.stopping import cancel, state_after

SUBMIT = 'trap "" PIPE; job=$("$@") || exit; echo "${job%%;*}"'
# The launcher holds this shell's input, so the job is stopped even when the launcher gets SIGKILL.
HOLD = (
    "; job=${{job%%;*}}; read -r _; cd /; "
    '{python} -m launcher.schedulers.slurm.stopping "$job" {folder} || scancel --quiet "$job"'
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
    among = [f"--partition={partition}"] if partition else []
    rows = re.findall(
        r"(?m)^(\S+) (\d+)", ask("sinfo", "--noheader", "--exact", "--format=%P %m", *among).stdout
    )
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


class SlurmJob(Job):
    def __init__(self, plan: Plan, secrets: Secrets, folder: Path, grace: float) -> None:
        self.plan, self.folder, self.grace = plan, folder.resolve(), grace
        hold = HOLD.format(python=shlex.quote(sys.executable), folder=shlex.quote(str(self.folder)))
        self.id, self.holder = sbatch(plan, secrets, folder, SUBMIT + hold)
        self.queued = Queued("PENDING")
        self.asked_at = self.changed_at = time.monotonic()
        self.exit: int | None = None

    @property
    def site(self) -> Site | None:
        container = read_status(self.folder).container
        return from_outside(container, self.id) if container else None

    def waiting(self) -> str | None:
        if (queued := self._queued()).state in QUEUED:
            return f"Slurm job {self.id} is {queued}"
        status = read_status(self.folder)
        if queued.state not in ACTIVE or status.host:
            return None
        if status.fetching:
            return f"Slurm job {self.id} is fetching {status.fetching}"
        # Time-outs count again once a job has run for a while without reporting, as with a stuck setup line.
        fresh = time.monotonic() - self.changed_at < KILL_WAIT_SECONDS
        return f"Slurm job {self.id} is starting" if fresh else None

    def place(self, server: Server) -> Place | None:
        return place_in(read_status(self.folder), server, self.plan.server)

    def hurry(self) -> None:
        with suppress(RunError):
            cancel(self.id, self.folder, drains=False)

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
            state_after(self.id, self.folder, ACTIVE, self.grace + KILL_WAIT_SECONDS)
        self.holder.communicate()
        state_after(self.id, self.folder, ACTIVE, self.grace + KILL_WAIT_SECONDS)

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
            queued = ask_queue(self.id, self.folder)
            self.asked_at = time.monotonic()
            if queued.state != self.queued.state:
                self.changed_at = self.asked_at
            self.queued = queued
        return self.queued
