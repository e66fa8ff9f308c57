"""What xDiT knows of each model. scripts/add_release.py writes the runner's table."""

import re
from functools import cache
from pathlib import PurePath

import msgspec
from msgspec import Struct
from packaging.version import Version

from launcher.core.tables import TABLES, table


class RunnerModel(Struct, frozen=True):
    names: tuple[str, ...]
    lacks: tuple[str, ...]  # flags that it refuses
    tasks: tuple[str, ...]
    needs_task: bool
    needs_images: bool
    side_multiple: int | None
    height: int | None
    width: int | None
    diffusers: str | None  # the oldest release that has it, or "source"


class Runner(Struct, frozen=True):
    """The `xdit` command of one release."""

    attention: tuple[str, ...]
    models: tuple[RunnerModel, ...]

    def model(self, name: str | None) -> RunnerModel | None:
        return next((model for model in self.models if name in model.names), None)


class LibraryModel(Struct, frozen=True):
    title: str
    names: str
    heads: int | None = None
    rows: bool = False
    lacks: tuple[str, ...] = ()  # axes and flags


@cache
def runners() -> dict[Version, Runner]:
    """Oldest first."""
    found = msgspec.json.decode((TABLES / "xfuser/runner.json").read_bytes(), type=dict[str, Runner])
    return {Version(release): runner for release, runner in found.items()}


def runner_of(xfuser: Version) -> Runner:
    known = runners()
    return known[max((one for one in known if one <= Version(xfuser.base_version)), default=min(known))]


@cache
def library_model(path: str | None) -> LibraryModel | None:
    models = msgspec.convert(table("xfuser/models"), list[LibraryModel])
    name = PurePath(path or "").name
    return next((model for model in models if re.search(model.names, name[:255], re.IGNORECASE)), None)
