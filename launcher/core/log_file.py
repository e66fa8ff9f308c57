"""Bound a log that others append to, and read one while that happens.

The file is cut in place, since its writers keep it open. It then holds its first HEAD_BYTES, a line that
counts what is gone, and the newest part.
"""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

CRASH_FOLDER = "crashes"
MOST_BYTES, HEAD_BYTES, TAIL_BYTES = 16 * 2**20, 2 * 2**20, 6 * 2**20
CHUNK_BYTES = 2**20
GAP = b"\n[launch: %20d bytes of this log were dropped here]\n"
GAP_BYTES = len(GAP % 0)


def _dropped(file: int) -> int:
    found = re.match(rb"\n\[launch: +(\d+) bytes of this log", os.pread(file, GAP_BYTES, HEAD_BYTES))
    return int(found[1]) if found else 0


@contextmanager
def _locked(file: int, how: int) -> Iterator[None]:
    try:
        fcntl.flock(file, how)
    except BlockingIOError:
        raise
    except OSError:
        pass  # some network file systems have no locks
    try:
        yield
    finally:
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_UN)


def cut_middle(log: Path, keep_from: int) -> int:
    """Drop what lies between the head and that offset. Gives the bytes by which the rest has moved."""
    if keep_from <= HEAD_BYTES + 2 * GAP_BYTES:
        return 0
    with suppress(OSError), log.open("r+b", buffering=0) as opened:
        file, target = opened.fileno(), HEAD_BYTES + GAP_BYTES
        with _locked(file, fcntl.LOCK_EX | fcntl.LOCK_NB):
            source = keep_from + os.pread(file, 4096, keep_from).find(b"\n") + 1
            moved, before = source - target, _dropped(file)
            os.pwrite(file, GAP % ((before or GAP_BYTES) + moved), HEAD_BYTES)
            # Up to the very end, which moves on while we copy.
            while chunk := os.pread(file, CHUNK_BYTES, target + moved):
                target += os.pwrite(file, chunk, target)
            os.ftruncate(file, target)
            return moved
    return 0


class LogReader:
    """Gives each byte once, in order, however the file is cut or renamed meanwhile."""

    def __init__(self, log: Path) -> None:
        self.file = log.open("rb", buffering=0)
        self.offset = self.dropped = 0

    def is_at(self, log: Path) -> bool:
        with suppress(OSError):
            return os.path.samestat(log.stat(), os.fstat(self.file.fileno()))
        return False

    def new_chunks(self) -> Iterator[bytes]:
        while chunk := self._next():
            yield chunk

    def _next(self) -> bytes:
        file = self.file.fileno()
        with _locked(file, fcntl.LOCK_SH):
            if (dropped := _dropped(file)) > self.dropped and self.offset > HEAD_BYTES:
                offset = self.offset - (dropped - (self.dropped or GAP_BYTES))
                self.offset = offset if offset >= HEAD_BYTES + GAP_BYTES else HEAD_BYTES
            self.dropped = dropped
            self.offset = min(self.offset, os.fstat(file).st_size)  # someone may have emptied it
            chunk = os.pread(file, CHUNK_BYTES, self.offset)
        self.offset += len(chunk)
        return chunk
