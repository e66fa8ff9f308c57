"""Read the commands of a shell script, without running any of it or consulting our own environment."""

import re
import shlex
from pathlib import Path

from launcher.core.command import Command
from launcher.core.errors import UsageError

SHELL_OPERATORS = frozenset({"&&", "||", ";", "|", "&"})


def read_script(text: str, folder: Path, name: str | None = None) -> list[Command]:
    """Every simple command that the script may run, in order, without wrappers such as nohup or docker."""
    from launcher.pasted.shell.statements import Reader

    try:
        return Reader().read(text, folder, name)
    except RecursionError:
        raise UsageError("the script nests quotes or brackets too deeply") from None


def read_argv(argv: list[str], folder: Path) -> list[Command]:
    """The same for words that a shell has already split. One word alone is taken for a whole command."""
    return read_script(argv[0] if len(argv) == 1 else " ".join(map(_quoted, argv)), folder)


def _quoted(word: str) -> str:
    if word in SHELL_OPERATORS:
        return word
    name = re.match(r"[A-Za-z_]\w*=", word, re.ASCII)  # NAME=value is an assignment only with its name bare.
    return name[0] + shlex.quote(word[name.end() :]) if name else shlex.quote(word)
