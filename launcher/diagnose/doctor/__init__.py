"""Check this machine and its engines."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from msgspec.structs import replace

from launcher.config.compose import config_of, expand
from launcher.config.paths import anchored
from launcher.config.schema import to_spec
from launcher.core.secrets import scrub
from launcher.core.spec import Cluster
from launcher.diagnose.doctor.check import Check
from launcher.diagnose.doctor.engines import engine_checks
from launcher.diagnose.doctor.machine import machine_checks

__all__ = ["Check", "examine"]


def examine(overrides: list[str], pythons: Sequence[str], output: Path) -> list[Check]:
    """The overrides say what the user means to run on: the platform, an interpreter, an image, ssh hosts."""
    (point,) = expand(["model=flux", *overrides])
    spec = to_spec(config_of(point))
    if spec.scheduler != "ssh" and not (spec.scheduler == "slurm" and spec.engine.image):
        spec = replace(spec, scheduler="local")
    named: list[str | None] = list(dict.fromkeys(filter(None, (spec.engine.python, *pythons))))
    hosts = spec.cluster.hosts if spec.scheduler == "ssh" else ()
    checks = list(machine_checks("cpu" if hosts else spec.platform.name, output))
    checks = [check for check in checks if check.name != "CANN" or spec.inherits_env]  # an image has its own
    for host, python in product(hosts or [""], named or [None]):
        asked = replace(
            spec, engine=replace(spec.engine, python=python), cluster=Cluster(hosts=(host,) * bool(host))
        )
        checks += engine_checks(anchored(asked))
    return [replace(check, detail=scrub(check.detail)) for check in checks]
