"""What the engine must still fetch for a hub id, and the room for it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path, PurePosixPath

from launcher.core.call import cached_for_call
from launcher.core.errors import UsageError
from launcher.core.spec import Model
from launcher.facts.fields import Config, items, section
from launcher.facts.folders import WEIGHT_SUFFIXES, exists, read_config, unsharded
from launcher.facts.weight_faults import HAS_WEIGHTS, is_replaced


def listed_bytes(listing: Config, model: Model | None = None) -> int:
    """The least that loading takes from a repository, by the hub's list of its files."""
    sizes = {
        str(file.get("path")): file["size"]
        for file in items(listing, "files")
        if isinstance(file, dict) and isinstance(file.get("size"), int)
    }
    sets: dict[str, dict[str, int]] = {}
    for name, size in sizes.items():
        path = PurePosixPath(name)
        wanted = HAS_WEIGHTS.fullmatch(str(path.parent)) if "model_index.json" in sizes else "/" not in name
        if wanted and name.endswith(WEIGHT_SUFFIXES) and not (model and is_replaced(str(path.parent), model)):
            folder = sets.setdefault(str(path.parent), {})
            folder[unsharded(path.name)] = folder.get(unsharded(path.name), 0) + size
    return sum(map(_one_set, sets.values()))


def _one_set(sets: dict[str, int]) -> int:
    """A folder may hold its weights in several formats and variants, of which one is fetched."""
    names = [name for name in sets if name.endswith(".safetensors")] or list(sets)
    usual = [
        name for name in names if name.startswith(("model.", "diffusion_pytorch_model.", "pytorch_model."))
    ]
    return min(sets[name] for name in usual or names)


def indexed_bytes(snapshot: Path) -> int:
    """What the indexes that have been fetched say. Some give FP8 weights their size at 16 bits."""
    total = 0
    for pattern in ("model", "*/model", "*/diffusion_pytorch_model"):
        for index in snapshot.glob(f"{pattern}.safetensors.index.json"):
            with suppress(UsageError, TypeError, ValueError, OverflowError):
                total += int(section(read_config(index), "metadata").get("total_size", 0))
    return total


@cached_for_call
def held_bytes(repository: Path) -> int:
    """All that the cache has of a model, unfinished files too. Links to one file count once."""
    sizes = {}
    for folder, _, names in os.walk(repository):
        for name in names:
            with suppress(OSError):
                state = Path(folder, name).stat()
                sizes[state.st_ino or (folder, name)] = state.st_size
    return sum(sizes.values())


@cached_for_call
def free_bytes(folder: Path) -> int | None:
    """On the disk that holds the folder, or will. None for one that tells no size, as some mounts do."""
    try:
        usage = shutil.disk_usage(next(one for one in (folder, *folder.parents) if exists(one)))
    except OSError:
        return None
    return usage.free if usage.total else None
