"""A run's index of outputs, which also tells what is done. Nothing here holds it whole."""

import heapq
import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import Any

import msgspec

from launcher.schedulers import INDEX_FILE

MOST_LISTED = 20_000  # outputs in a record
Ranges = list[tuple[int, int]]  # each from its first number to after its last


class Line(msgspec.Struct, gc=False):
    """What is needed of an entry. An item is one variation of one prompt, and may have several files."""

    file: str
    prompt_number: int
    variation: int = 0
    frame: int = 0
    files: int = 1

    @property
    def place(self) -> tuple[int, int, int]:
        return self.prompt_number, self.variation, self.frame


@dataclass
class Tally:
    done: Ranges = field(default_factory=list)  # of items
    files: int = 0
    listed: list[str] = field(default_factory=list)  # the first files

    @property
    def items(self) -> int:
        return sum(end - first for first, end in self.done)


_decoder = msgspec.json.Decoder(Line)


def add_number(ranges: Ranges, number: int) -> None:
    if ranges and ranges[-1][1] == number:
        ranges[-1] = (ranges[-1][0], number + 1)
    else:
        ranges.append((number, number + 1))


def has_index(folder: Path) -> bool:
    return (folder / INDEX_FILE).is_file()


def entries(folder: Path) -> Iterator[dict[str, Any]]:
    """As they were written. None for a folder from before there was an index."""
    return (json.loads(text) for _, text, _ in _lines(folder))


def first_outputs(folder: Path) -> list[str]:
    lines = sorted((line for line, _, _ in islice(_lines(folder), MOST_LISTED)), key=lambda one: one.place)
    return list(dict.fromkeys(str(folder / line.file) for line in lines))


def missing_outputs(folder: Path) -> Iterator[str]:
    return (Path(line.file).name for line, _, _ in _lines(folder) if not _is_there(folder, line.file))


def tally(folder: Path, variations: int) -> Tally:
    found = Tally()
    for lines in _whole_items(folder):
        add_number(found.done, lines[0][0].prompt_number * variations + lines[0][0].variation)
        found.files += len(lines)
        found.listed += [str(folder / line.file) for line, _ in lines[: MOST_LISTED - len(found.listed)]]
    return found


def tidy(folder: Path) -> None:
    """Leave an unbroken run's index of what is there, and no draft. Nothing else may be writing outputs."""
    with suppress(FileNotFoundError), os.scandir(folder / "outputs") as files:
        for file in files:
            if file.name.startswith(".") and file.name.endswith(".tmp"):
                Path(file).unlink()
    draft = folder / f".{INDEX_FILE}.tmp"
    try:
        with draft.open("wb") as index:
            index.writelines(text for lines in _whole_items(folder) for _, text in lines)
            index.flush()
            os.fsync(index.fileno())
        draft.replace(folder / INDEX_FILE)
    finally:
        draft.unlink(missing_ok=True)


def _lines(folder: Path, start: int = 0, end: int = sys.maxsize) -> Iterator[tuple[Line, bytes, int]]:
    """Each with its text and offset, but for those that a kill has torn."""
    with suppress(FileNotFoundError), (folder / INDEX_FILE).open("rb") as index:
        index.seek(start)
        for text in index:
            if start >= end:
                return
            with suppress(ValueError):
                yield _decoder.decode(text), text.rstrip() + b"\n", start
            start += len(text)


def _whole_items(folder: Path) -> Iterator[list[tuple[Line, bytes]]]:
    """In order, those whose files are all there. Each try adds lines in order, so a merge will do."""
    starts = [0, *(at for (one, _, _), (next_, _, at) in pairwise(_lines(folder)) if next_.place < one.place)]
    tries = [_lines(folder, start, end) for start, end in pairwise([*starts, sys.maxsize])]
    merged = heapq.merge(*tries, key=lambda one: one[0].place)
    for _, same in groupby(merged, key=lambda one: one[0].place[:2]):
        lines = list({line.file: (line, text) for line, text, _ in same}.values())
        if len(lines) == lines[0][0].files and all(_is_there(folder, line.file) for line, _ in lines):
            yield lines


def _is_there(folder: Path, file: str) -> bool:
    try:
        return (folder / file).stat().st_size > 0 or file.endswith(".txt")  # dummy weights may write no text
    except FileNotFoundError:
        return False
