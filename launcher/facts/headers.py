"""What one weight file's first and last bytes say about it. No weights are read."""

import os
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

import msgspec

from launcher.core.call import cached_for_call

MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit
LFS_POINTER = b"version https://git-lfs"
ZIP_START = b"PK\x03\x04"


class Fault(NamedTuple):
    # empty: no weights at all. missing: a download can complete it. damaged: it must be fetched again.
    kind: Literal["empty", "missing", "damaged", "doubtful"]
    message: str
    missing: frozenset[str] = frozenset()  # the names of files, where nothing else is wrong


class Tensor(msgspec.Struct, gc=False):
    """Loosely typed, as the header's `__metadata__` is read as one too."""

    shape: Any = None
    data_offsets: Any = None


def size_text(size: float) -> str:
    for unit, step in (("GiB", 2**30), ("MiB", 2**20)):
        if size >= step:
            return f"{size / step:,.1f} {unit}"
    return f"{size:,.0f} bytes"


@cached_for_call
def starts_with(path: Path, start: bytes) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(start)) == start
    except (OSError, ValueError):
        return False


@cached_for_call
def file_fault(path: Path) -> Fault | None:
    try:
        if not path.is_file():
            what = "is a link to a file that is gone" if path.is_symlink() else "is not a file"
            return Fault("missing", f"{path} {what}")
        with path.open("rb") as file:
            damage = _damage(file, path.suffix)
    except OSError as problem:  # the engine may run as another user
        return Fault("doubtful", f"{path} cannot be read: {problem.strerror}")
    return Fault("damaged", f"{path} {damage}") if damage else None


@cached_for_call
def tensor_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """Of a safetensors file. Empty for one that is damaged."""
    try:
        with path.open("rb") as file:
            tensors = _tensors(file, int.from_bytes(file.read(8), "little"))
        return {name: tuple(map(int, tensor.shape)) for name, tensor in tensors.items()}
    except (OSError, AttributeError, TypeError, ValueError, OverflowError, RecursionError):
        return {}


def tensor_bytes(path: Path) -> dict[str, int]:
    """Likewise, what each tensor takes in the file."""
    try:
        with path.open("rb") as file:
            tensors = _tensors(file, int.from_bytes(file.read(8), "little"))
        return {name: int(one.data_offsets[1] - one.data_offsets[0]) for name, one in tensors.items()}
    except (OSError, AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError):
        return {}


def _damage(file: BinaryIO, suffix: str) -> str | None:
    size, start = os.fstat(file.fileno()).st_size, file.read(64)
    if not size:
        return "is empty"
    if start.startswith(LFS_POINTER):
        return "is a Git LFS pointer, not the weights themselves"
    if suffix == ".safetensors":
        return _safetensors_damage(file, size, int.from_bytes(start[:8], "little"))
    if start.startswith(ZIP_START):  # torch saves a zip archive, whose list of contents comes last
        from zipfile import is_zipfile

        return None if is_zipfile(file) else f"is cut short: its archive has no end after {size_text(size)}"
    return None


def _safetensors_damage(file: BinaryIO, size: int, length: int) -> str | None:
    """The header gives each tensor's place, and the library insists that they end where the file does."""
    if size < 8 or size < 8 + length <= MAX_HEADER_BYTES:
        return f"is cut short: it ends inside its header, after {size_text(size)}"
    try:
        ends = (int(tensor.data_offsets[1]) for tensor in _tensors(file, length).values())
        whole = 8 + length + max(ends, default=0)
        gap = size_text(abs(whole - size))
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError):
        return "has no valid safetensors header"
    if size < whole:
        return f"is cut short: it lacks {gap} of the {size_text(whole)} that its header promises"
    return f"is {gap} longer than its header says" if size > whole else None


def _tensors(file: BinaryIO, length: int) -> dict[str, Any]:
    file.seek(8)
    header = file.read(length) if length <= MAX_HEADER_BYTES else b""
    try:
        tensors = msgspec.json.decode(header, type=dict[str, Tensor | None])
    except msgspec.DecodeError as problem:
        raise ValueError(problem) from None
    tensors.pop("__metadata__", None)
    return tensors
