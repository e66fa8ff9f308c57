"""Pick the few lines worth parsing out of a log of any size, one block at a time."""

import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from launcher.core.errors import UsageError
from launcher.diagnose.lines import Line, parse

BLOCK_BYTES = 2**20
LONGEST_LINE = 8192  # the rest of a line is skipped
NEIGHBOURHOOD_BYTES = 2**17  # how far the parts of one traceback may lie apart
CARRIED_BYTES = 2**15  # kept of a block, for a traceback that ends in the next
COMPRESSED = (b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh9")
A_LINE = re.compile(rb"[^\r\n]+")


class Hit(NamedTuple):
    """A line of a block that holds a cue."""

    number: int
    line: Line
    block: bytes
    start: int
    end: int
    earlier: bytes  # the end of the blocks before

    def following(self) -> Iterator["Hit"]:
        """The next lines by the same writer."""
        number, counted = self.number, self.end
        for found in A_LINE.finditer(self.block, self.end, self.end + NEIGHBOURHOOD_BYTES):
            number += self.block.count(b"\n", counted, found.start())
            counted = found.start()
            if (line := parse(found[0][:LONGEST_LINE])).writer == self.line.writer and line.text:
                yield Hit(number, line, self.block, *found.span(), self.earlier)

    def before(self) -> bytes:
        if self.start < NEIGHBOURHOOD_BYTES:
            return self.earlier + self.block[: self.start]
        return self.block[self.start - NEIGHBOURHOOD_BYTES : self.start]

    def preceding(self) -> Iterator[Line]:
        """The lines before by the same writer, nearest first."""
        for raw in reversed(self.before().splitlines()):
            if (line := parse(raw[:LONGEST_LINE])).writer == self.line.writer and line.text:
                yield line


def blocks(stream: BinaryIO) -> Iterator[bytes]:
    """Whole lines. Progress bars end theirs with a return."""
    pending = b""
    chunk = stream.read(BLOCK_BYTES)
    if chunk.startswith(COMPRESSED):
        raise UsageError("the log is compressed. Unpack it first, as in: zcat LOG | launch diagnose -")
    while chunk:
        pending += chunk.replace(b"\0", b"")  # a log that was truncated while open is padded with these
        chunk = stream.read(BLOCK_BYTES)
        cut = max(pending.rfind(b"\n"), pending.rfind(b"\r")) + 1 if chunk else len(pending)
        yield pending[:cut]
        pending = pending[cut : cut + LONGEST_LINE]


def cued_lines(block: bytes, cues: Iterable[bytes]) -> list[tuple[int, int]]:
    """Where the lines with a cue start and end. A literal search is many times faster than a pattern."""
    lowered = block.lower().replace(b"\r", b"\n")
    spans = set()
    for cue in cues:
        at = lowered.find(cue)
        while at >= 0:
            end = lowered.find(b"\n", at)
            end = len(block) if end < 0 else end
            spans.add((lowered.rfind(b"\n", 0, at) + 1, end))
            at = lowered.find(cue, end)
    return sorted(spans)


def hits(stream: BinaryIO, cues: list[bytes]) -> Iterator[Hit]:
    number, earlier = 1, b""
    for block in blocks(stream):
        counted = 0
        for start, end in cued_lines(block, cues):
            number += block.count(b"\n", counted, start)
            counted = start
            line = parse(block[start : min(end, start + LONGEST_LINE)])
            yield Hit(number, line, block, start, end, earlier)
        number += block.count(b"\n", counted)
        earlier = (earlier + block[-CARRIED_BYTES:])[-CARRIED_BYTES:]
