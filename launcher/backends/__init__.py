"""A backend translates between a spec and an engine's command. It starts and imports no engine."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from packaging.version import Version

    from launcher.command import Command, Reading
    from launcher.launch import Launch
    from launcher.plan import Plan
    from launcher.spec import RunSpec


class Backend(Protocol):
    """Each backend is a module or package with these functions."""

    def packages(self, spec: RunSpec) -> tuple[str, ...]:
        """What the engine's interpreter needs, by `versions` key, the engine first."""

    def settle(self, launch: Launch) -> Launch:
        """Fill in what the user left open, before the rules run.

        A pasted command (`launch.written`) gets only the engine's own defaults.
        """

    def plan(self, launch: Launch) -> Plan:
        """The processes and files for a launch that passed."""

    def recognises(self, command: Command) -> bool:
        """Whether the command starts this engine."""

    def read(self, command: Command, versions: dict[str, Version]) -> Reading:
        """The config that the command stands for. Planning it again loses no flag."""

    def spell(self, key: str, value: Any) -> str | None:
        """A change to the spec in the engine's own flags, or None where it has no such flag."""


def backend_named(name: str) -> Backend:
    return import_module(f"{__name__}.{name.replace('-', '_')}")
