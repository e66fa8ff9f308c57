"""Diffusers pipelines, through our own worker under torchrun."""

from pathlib import PurePath
from typing import Any

from packaging.version import Version

from launcher.backends.torchrun import read_worker_command, worker_plan
from launcher.command import Command, Reading
from launcher.launch import Launch
from launcher.plan import Plan
from launcher.spec import RunSpec

WORKER = "run_diffusers.py"


def packages(spec: RunSpec) -> tuple[str, ...]:
    return (
        "diffusers",
        "torch",
        "transformers",
        *(["torch_npu"] if spec.platform.name == "npu" else []),
        *(["cache_dit"] if spec.parallel.tp > 1 else []),
    )


def settle(launch: Launch) -> Launch:
    return launch


def plan(launch: Launch) -> Plan:
    return worker_plan(launch, WORKER)


def recognises(command: Command) -> bool:
    return any(PurePath(word).name == WORKER for word in command.argv[1:])


def read(command: Command, versions: dict[str, Version]) -> Reading:
    return read_worker_command(command)


def spell(key: str, value: Any) -> str | None:
    return None
