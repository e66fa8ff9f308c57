"""Read a checkpoint folder: its config files, and the sizes of its weights."""

import json
import os
import re
from collections import Counter
from functools import lru_cache
from math import prod
from pathlib import Path

from launcher.core.call import cached_for_call
from launcher.core.errors import UsageError
from launcher.facts.fields import Config, section, word

MAX_JSON_BYTES = 64 * 2**20  # the index of a trillion-parameter model has 20 MiB
WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pt", ".pth", ".gguf", ".tensors")
SHARD = re.compile(r"(.*)-(\d{5})-of-(\d{5,6})(.*)")
FLOAT = re.compile(r"B?F(8|16|32|64)")  # as safetensors names them


# Unlike pathlib's, these never raise for a name that is too long, holds a NUL or names no user's home.
exists, is_folder, _expand_home = os.path.exists, os.path.isdir, os.path.expanduser


def local_path(text: str) -> Path:
    return Path(_expand_home(text)).absolute()


def parse_config(data: bytes, name: object) -> Config:
    if len(data) > MAX_JSON_BYTES:
        raise UsageError(f"{name} is larger than the limit of {MAX_JSON_BYTES // 2**20} MiB")
    try:
        config = json.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as problem:
        raise UsageError(f"{name} is not valid JSON: {problem}") from None
    if not isinstance(config, dict):
        raise UsageError(f"{name} must hold one JSON object")
    return config


def read_config(path: Path) -> Config:
    """Shared between callers, so never change it."""
    try:
        state = path.stat()
        return _read_config(path.absolute(), state.st_mtime_ns, state.st_size)
    except OSError as problem:
        raise UsageError(f"cannot read {path}: {problem.strerror}") from None


@lru_cache(64)
def _read_config(path: Path, *_version: int) -> Config:
    with path.open("rb") as file:
        return parse_config(file.read(MAX_JSON_BYTES + 1), path)


def optional_config(path: Path) -> Config:
    return read_config(path) if path.is_file() else {}


def weight_files(folder: Path) -> list[Path]:
    """One set of weights: a folder may hold the same ones in several formats and variants."""
    sets: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix in WEIGHT_SUFFIXES and path.is_file():
            sets.setdefault(unsharded(path.name), []).append(path)
    for name in ("model.safetensors", "diffusion_pytorch_model.safetensors", "pytorch_model.bin"):
        if name in sets:
            return sets[name]
    return [path for files in sets.values() for path in files]


@cached_for_call
def stored_gib(folder: Path) -> float:
    return sum(path.stat().st_size for path in weight_files(folder)) / 2**30


def is_quantized(folder: Path) -> bool:
    return bool(section(optional_config(folder / "config.json"), "quantization_config"))


@cached_for_call
def loaded_gib(folder: Path) -> float:
    """What a component takes once it is cast to 16 bits."""
    return sum(map(_loaded_bytes, _one_variant(folder))) / 2**30


@cached_for_call
def fp8_gib(folder: Path) -> float:
    """What a component stores as plain FP8, which a cast would double."""
    files = [] if is_quantized(folder) else _one_variant(folder)
    return sum(counts.get(1, 0) for counts in map(_floats_by_width, files) if counts) / 2**30


def _one_variant(folder: Path) -> list[Path]:
    files = weight_files(folder)
    return [path for path in files if unsharded(path.name) == unsharded(files[0].name)]


def _loaded_bytes(path: Path) -> float:
    """Loading casts every float, and so widens FP8, unless a quantiser keeps it as it is."""
    size, widens, floats = path.stat().st_size, not is_quantized(path.parent), _floats_by_width(path)
    if floats is not None:
        return size + sum((2 - width) * count for width, count in floats.items() if widens or width > 2)
    # Without a header, all may be 32-bit, unless the name or the config says otherwise.
    stored = word(optional_config(path.parent / "config.json"), "dtype", "torch_dtype")
    return size if not widens or re.search(r"(fp|bf|float)16", f"{path.name} {stored}") else size / 2


@cached_for_call
def _floats_by_width(path: Path) -> Counter[int] | None:
    """How many numbers a safetensors file has of 1, 2, 4 and 8 bytes. None for another file."""
    floats: Counter[int] = Counter()
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        try:
            header = parse_config(file.read(min(length, path.stat().st_size, MAX_JSON_BYTES // 8)), path)
            for name, tensor in header.items():
                if name != "__metadata__" and (kind := FLOAT.match(tensor["dtype"])):
                    floats[int(kind[1]) // 8] += prod(map(int, tensor["shape"]))
            float(floats.total())  # overflows for a shape that no file has
        except (UsageError, AttributeError, KeyError, TypeError, ValueError, OverflowError):
            return None
    return floats


def unsharded(name: str) -> str:
    return SHARD.sub(r"\1\4", name)
