"""Hand a plan to its scheduler, and find it again. A scheduler is imported only when named."""

from contextlib import suppress
from importlib import import_module
from pathlib import Path

import msgspec

from launcher.core.errors import RunError
from launcher.core.files import write_atomically
from launcher.core.launch import Launch
from launcher.core.plan import Plan
from launcher.core.spec import SchedulerName
from launcher.schedulers.interface import Handle, Job, Scheduler, Submission

HANDLE_FILE = "handle.json"
SLURM_JOB_FILE = "slurm-job.txt"  # holds the job's id, in run folders that have no HANDLE_FILE


def scheduler_named(name: SchedulerName) -> Scheduler:
    return import_module(f"{__package__}.{name}")


def plan_launch(launch: Launch) -> Plan:
    return scheduler_named(launch.spec.scheduler).plan(launch)


def submit(launch: Launch, plan: Plan, folder: Path) -> Submission:
    """Submit the plan and save its handle. If saving fails, stop the job: nothing could find it later."""
    scheduler = scheduler_named(launch.spec.scheduler)
    submission = scheduler.submit(launch, plan, folder)
    try:
        write_atomically(folder / HANDLE_FILE, msgspec.json.encode(submission.handle))
    except OSError:
        with suppress(RunError):
            submission.job.stop() if submission.job else scheduler.stop(submission.handle, folder)
        raise
    return submission


def revive(job: Job, handle: Handle, folder: Path) -> Handle:
    handle = job.revive(handle)
    with suppress(OSError):  # a full disk is no reason to stop the other replicas
        write_atomically(folder / HANDLE_FILE, msgspec.json.encode(handle))
    return handle


def handle_in(folder: Path) -> Handle | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((folder / HANDLE_FILE).read_bytes(), type=Handle)
    with suppress(OSError):
        return Handle("slurm", (folder / SLURM_JOB_FILE).read_text(encoding="utf-8").strip())
    return None
