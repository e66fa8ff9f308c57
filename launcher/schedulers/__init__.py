"""Where a plan runs: on this machine, on Slurm or on Kubernetes. Each is imported only when named."""

from importlib import import_module
from pathlib import Path
from typing import Protocol

from launcher.execution.job import Job
from launcher.launch import Launch
from launcher.plan import Plan


class Scheduler(Protocol):
    """Each scheduler is a module with these functions."""

    def plan(self, launch: Launch) -> Plan: ...

    def start(self, launch: Launch, plan: Plan, folder: Path) -> Job | str: ...


def _scheduler(launch: Launch) -> Scheduler:
    return import_module(f"{__name__}.{launch.spec.scheduler}")


def plan_launch(launch: Launch) -> Plan:
    """The backend's plan, with the scheduler's own files and its command to submit them."""
    return _scheduler(launch).plan(launch)


def start(launch: Launch, plan: Plan, folder: Path) -> Job | str:
    """Start a plan whose files are in `folder`. Text says what was handed over, and is not followed."""
    return _scheduler(launch).start(launch, plan, folder)
