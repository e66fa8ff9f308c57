"""Where a plan runs: on this machine, on Slurm or on Kubernetes."""

from pathlib import Path

from launcher.backends import backend_named
from launcher.execution.job import Job
from launcher.launch import Launch
from launcher.plan import Plan


def plan_launch(launch: Launch) -> Plan:
    """The backend's plan, with the scheduler's own files and its command to submit them."""
    return backend_named(launch.backend).plan(launch)


def start(launch: Launch, plan: Plan, folder: Path) -> Job | str:
    """Start a plan whose files are in `folder`. Text says what was handed over, and is not followed."""
    from launcher.execution.local import LocalJob

    return LocalJob(plan.processes[0], folder, launch.spec.timeouts.stop)
