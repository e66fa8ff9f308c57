"""A script or a command that is given to be checked or imported."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from launcher.core.command import Command
from launcher.core.files import read_text
from launcher.pasted.shell import read_argv, read_script


@dataclass(frozen=True)
class Script:
    name: str
    commands: list[Command]

    def place_of(self, command: Command) -> str:
        return f"{self.name}, line {command.line}"


def script_from(given: "str | Sequence[str] | Path | Script") -> Script:
    """From a script's text, the words of a command, or a script's file."""
    if isinstance(given, Script):
        return given
    if isinstance(given, Path):
        return Script(str(given), read_script(read_text(given), given.parent, given.name))
    return Script(
        "the command", read_argv([given] if isinstance(given, str) else list(map(str, given)), Path())
    )
