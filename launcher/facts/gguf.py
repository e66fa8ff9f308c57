"""A GGUF file's list of tensors. The format's own library needs numpy, which the launcher does without."""

import struct
from math import prod
from pathlib import Path
from typing import BinaryIO, NamedTuple

from launcher.core.call import cached_for_call

START = b"GGUF"
STRING, ARRAY = 8, 9
VALUE_FORMATS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
MAX_COUNT = 2**24  # of tensors, settings, a list's entries or a text's bytes
# The types that diffusers reads: the weights in a block, and its bytes.
BLOCKS = {
    **{0: (1, 4), 1: (1, 2), 30: (1, 2)},  # F32, F16, BF16
    **{2: (32, 18), 3: (32, 20), 6: (32, 22), 7: (32, 24), 8: (32, 34)},  # Q4_0 to Q8_0
    **{10: (256, 84), 11: (256, 110), 12: (256, 144), 13: (256, 176), 14: (256, 210)},  # Q2_K to Q6_K
    **{20: (32, 18), 23: (256, 136)},  # IQ4_NL, IQ4_XS
}


class Contents(NamedTuple):
    shapes: dict[str, tuple[int, ...]]
    size: int  # the least that the whole file has
    unreadable: list[str]  # the tensors of any other type


@cached_for_call
def contents(path: Path) -> Contents | None:
    """None where there is no valid header."""
    try:
        with path.open("rb") as file:
            return _read(file) if file.read(4) == START else None
    except (OSError, ValueError, KeyError, TypeError, ZeroDivisionError, RecursionError, struct.error):
        return None


def _read(file: BinaryIO) -> Contents:
    _version, tensors, settings = _numbers(file, "I"), _count(file), _count(file)
    values = {_text(file): _value(file, _numbers(file, "I")[0]) for _ in range(settings)}
    shapes, unreadable, end = {}, [], 0
    for _ in range(tensors):
        name = _text(file)
        shapes[name] = _numbers(file, f"{min(_numbers(file, 'I')[0], 16)}Q")[::-1]
        kind, offset = _numbers(file, "IQ")
        weights, size = BLOCKS.get(kind, (1, 0))
        unreadable += [name] * (kind not in BLOCKS)
        end = max(end, offset + prod(shapes[name]) // weights * size)
    padding = -file.tell() % (values.get("general.alignment") or 32)
    return Contents(shapes, file.tell() + padding + end, unreadable)


def _numbers(file: BinaryIO, form: str) -> tuple[int, ...]:
    return struct.unpack(f"<{form}", file.read(struct.calcsize(f"<{form}")))


def _count(file: BinaryIO) -> int:
    if (count := _numbers(file, "Q")[0]) > MAX_COUNT:
        raise ValueError(count)
    return count


def _text(file: BinaryIO) -> str:
    return file.read(_count(file)).decode(errors="replace")


def _value(file: BinaryIO, kind: int) -> int | None:
    """Texts and lists are passed over."""
    if kind == STRING:
        _text(file)
    elif kind == ARRAY:
        inner = _numbers(file, "I")[0]
        for _ in range(_count(file)):
            _value(file, inner)
    else:
        return _numbers(file, VALUE_FORMATS[kind])[0]
    return None
