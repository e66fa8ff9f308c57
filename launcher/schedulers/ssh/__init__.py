"""Hosts that the system's OpenSSH client reaches. They need only the engine, or its image."""

from pathlib import Path

from launcher.core.launch import Launch
from launcher.core.plan import Plan
from launcher.schedulers.containers import in_containers
from launcher.schedulers.interface import Handle, State, Submission
from launcher.schedulers.ssh.planning import on_hosts


def plan(launch: Launch) -> Plan:
    return in_containers(launch, on_hosts(launch))


def submit(launch: Launch, plan: Plan, folder: Path) -> Submission:
    from launcher.schedulers.ssh.job import started

    job = started(launch, plan, folder)
    return Submission(job.handle("ssh"), job)


def state(handle: Handle, folder: Path) -> State:
    from launcher.schedulers.process import handles

    return handles.state(handle, folder)


def stop(handle: Handle, folder: Path) -> None:
    from launcher.schedulers.process import handles

    handles.stop(handle, folder)
