"""The two consoles. Nothing printed is ever read as markup, so users' text stays text."""

import errno
import io
import os
import re
import sys
from typing import Any

import msgspec
from rich.console import Console

out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)
READER_GONE = (errno.EPIPE, errno.ECONNRESET, errno.EIO, errno.EBADF)
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _Stream(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as problem:
            if self.fileno() == 1 and problem.errno not in READER_GONE:
                raise  # a result that a full disk lost
            return len(data)


def outlive_readers() -> None:
    """From now on a closed pipe or terminal loses only what is printed, and ends nothing.

    Output is UTF-8 in any locale, since a pasted plan must keep its prompts.
    """
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        stream = getattr(sys, name)
        if stream is None:  # closed from the start: the next file to be opened would take its place
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
        elif stream is not getattr(sys, f"__{name}__"):
            continue
        if number:
            writer = io.BufferedWriter(_Stream(number, "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(writer, "utf-8", "replace", line_buffering=True))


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
