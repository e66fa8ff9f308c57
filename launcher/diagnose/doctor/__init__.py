"""Check this machine and its engines."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from launcher.config.compose import config_of, expand
from launcher.config.schema import to_spec
from launcher.core.secrets import scrub
from launcher.diagnose.doctor.check import Check
from launcher.diagnose.doctor.engines import engine_checks
from launcher.diagnose.doctor.machine import machine_checks

__all__ = ["Check", "examine"]


def examine(overrides: list[str], pythons: Sequence[str], output: Path) -> list[Check]:
    """`platform` and `engine.python` among the overrides say what the user means to run on."""
    (point,) = expand(["model=flux", *overrides])
    spec = to_spec(config_of(point))
    named: list[str | None] = list(dict.fromkeys(filter(None, (spec.engine.python, *pythons))))
    checks = list(machine_checks(spec.platform.name, output))
    for python in named or [None]:
        checks += engine_checks(spec.platform.name, python)
    return [replace(check, detail=scrub(check.detail)) for check in checks]
