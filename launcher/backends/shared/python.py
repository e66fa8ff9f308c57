"""A command that Python starts."""

import re
from collections.abc import Sequence
from pathlib import PurePath

PYTHON = re.compile(r"python[\d.]*")


def is_python(program: str) -> bool:
    return bool(PYTHON.fullmatch(PurePath(program).name))


def after_python(argv: Sequence[str]) -> list[str]:
    """The script or module and its arguments, without the interpreter and its own options."""
    words = list(argv[1:])
    while words and words[0].startswith("-"):
        words = words[2:] if words[0] in ("-W", "-X") else words[1:]
    return words
