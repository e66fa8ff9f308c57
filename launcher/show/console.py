"""The two consoles. Nothing printed is ever read as markup, so users' text stays text."""

import os
import re
import sys
from typing import Any

import msgspec
from rich.console import Console

out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return CONTROL.sub("\ufffd", text)


def print_json(document: Any) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(
        msgspec.json.format(msgspec.json.encode(document), indent=1) + os.linesep.encode()
    )
    sys.stdout.buffer.flush()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
