"""Which of a folder's files an engine would load, and whether they are all there and whole."""

import fnmatch
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from launcher.core.call import cached_for_call
from launcher.core.errors import UsageError
from launcher.core.spec import Model
from launcher.facts.fields import Config, items, section
from launcher.facts.folders import SHARD, WEIGHT_SUFFIXES, exists, is_folder, read_config, unsharded
from launcher.facts.headers import Fault, file_fault

USUAL_FILES = ("*.safetensors", "*.bin", "*.pt")
MISTRAL_FILES = "consolidated*.safetensors"
INDEX_OF_FILES = {
    "*.safetensors": "model.safetensors.index.json",
    MISTRAL_FILES: "consolidated.safetensors.index.json",
}
TRAINING_STATE = ("training_args.bin", "optimizer.bin", "optimizer.pt", "scheduler.pt", "scaler.pt")
HAS_WEIGHTS = re.compile(r"((unconditional_)?transformer|unet|text_encoder|image_encoder|vae)(_\d+)?")
# What diffusers and transformers load from a component's folder, when no variant is asked for.
COMPONENT_FILES = (
    ("diffusion_pytorch_model.safetensors", "model.safetensors"),
    ("diffusion_pytorch_model.bin", "pytorch_model.bin"),
)
# Where hf, ModelScope, aria2 and browsers keep a file that is on its way.
PARTIAL_FILES = (
    "*.incomplete",
    "*.aria2",
    "*.part",
    "*.crdownload",
    ".cache/huggingface/download/**/*.incomplete",
    "._____temp/**/*.*",
)
MAX_FILES = 2000  # whose headers are read
READERS = 16  # a network disk is slow to answer, and answers many at once


@cached_for_call
def model_fault(folder: Path, patterns: tuple[str, ...] = USUAL_FILES) -> Fault | None:
    """As vLLM loads: the files of the first pattern that has any, and of those only what the index names."""
    names = _names(folder)
    for pattern in patterns:
        found = [name for name in fnmatch.filter(names, pattern) if not name.endswith(TRAINING_STATE)]
        if (index := INDEX_OF_FILES.get(pattern)) in names:
            listed = _listed(folder / str(index))
            if isinstance(listed, Fault):
                if found:
                    return listed
            elif found or any(exists(folder / name) for name in listed):
                return _fault_in(folder, listed)
        if found:
            lacking = (_set_fault(folder, *one) for one in _sets(found).items())
            return _first([*lacking, _fault_in(folder, found)])
    others = any(name.endswith(WEIGHT_SUFFIXES) and not name.endswith(TRAINING_STATE) for name in names)
    if others and USUAL_FILES[-1] not in patterns:
        return Fault(
            "missing", f"{folder} holds no {' or '.join(patterns)} files, which are the ones to load"
        )
    # Some models' classes pick other files, or look in folders below.
    return None if others or any(folder.glob("[!.]*/*.safetensors")) else _no_weights(folder)


def components(index: Config, model: Model | None = None) -> list[str]:
    """Those that a pipeline's model_index.json names and that have weights, but for what `model` replaces."""
    named = [name for name in index if HAS_WEIGHTS.fullmatch(name) and all(items(index, name) or [None])]
    return [name for name in named if not (model and is_replaced(name, model))]


def is_replaced(component: str, model: Model) -> bool:
    given = {
        "transformer": model.transformer,
        "unet": model.transformer,
        "transformer_2": model.transformer_2,
    }
    return bool(given.get(component))


@cached_for_call
def pipeline_fault(folder: Path, parts: tuple[str, ...], any_variant: bool = False) -> Fault | None:
    sets = {part: _sets(_names(folder / part)) for part in parts}
    if parts and not any(sets.values()):
        return _no_weights(folder)
    usual = {part: _usual(sets[part]) for part in parts}
    # Where one component has only a variant, such as fp16, that may be loaded for all of them.
    any_variant = any_variant or not all(usual[part] for part in parts if sets[part])
    for part in parts:
        if not sets[part]:
            lack = (
                f"has no weight files in {part}" if is_folder(folder / part) else f"lacks its {part} folder"
            )
            return Fault("missing", f"{folder} {lack}{_unfinished(folder)}")
        choices = sets[part] if any_variant else usual[part]
        faults = [_set_fault(folder / part, name, sets[part][name]) for name in choices]
        if all(faults):
            return faults[0]
    return None


@cached_for_call
def tensors_in(folder: Path, files: frozenset[str]) -> list[str]:
    """Those that the model's index places in these files."""
    path = folder / INDEX_OF_FILES["*.safetensors"]
    places = section(read_config(path), "weight_map") if exists(path) else {}
    return [tensor for tensor, name in places.items() if str(name) in files]


def _names(folder: Path) -> list[str]:
    """Without hidden files, which the engines' patterns pass over too."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))  # noqa: PTH208
    except OSError:
        return []


def _sets(names: Iterable[str]) -> dict[str, list[str]]:
    """The weight files, by the name that they would have as one file."""
    sets: dict[str, list[str]] = {}
    for name in names:
        if name.endswith(WEIGHT_SUFFIXES):
            sets.setdefault(unsharded(name), []).append(name)
    return sets


def _usual(sets: Collection[str]) -> list[str]:
    return next(filter(None, ([name for name in names if name in sets] for names in COMPONENT_FILES)), [])


@cached_for_call
def _listed(index: Path) -> list[str] | Fault:
    try:
        names = sorted(set(map(str, section(read_config(index), "weight_map").values())))
    except UsageError as problem:
        return Fault("damaged", str(problem))
    return names or Fault("damaged", f"{index} has no weight_map")


def _set_fault(folder: Path, whole: str, names: list[str]) -> Fault | None:
    """Of one file or its shards. Without an index, the shards' names tell how many there are."""
    shard = SHARD.match(names[0])
    if whole in names or not shard:
        return _fault_in(folder, [whole])
    if exists(index := folder / f"{whole}.index.json"):
        listed = _listed(index)
        return listed if isinstance(listed, Fault) else _fault_in(folder, listed)
    if len(names) < (total := int(shard[3])):
        every = (f"{shard[1]}-{n:05}-of-{shard[3]}{shard[4]}" for n in range(1, total + 1))
        example = next(name for name in every if name not in names)
        return Fault("missing", _lacking(folder, total - len(names), total, example))
    return _fault_in(folder, names)


def _fault_in(folder: Path, names: list[str]) -> Fault | None:
    here = set(_names(folder))
    missing = {name for name in names if name not in here and not exists(folder / name)}
    faults = _file_faults([folder / name for name in names[:MAX_FILES] if name not in missing])
    if fault := _first(faults):
        more = len(faults) - 1 + len(missing)
        others = f" ({more} more of the {len(names)} files {'is' if more == 1 else 'are'} not whole either)"
        return fault._replace(message=fault.message + others * bool(more))
    if missing:
        return Fault("missing", _lacking(folder, len(missing), len(names), min(missing)), frozenset(missing))
    # aria2 gives a file its full size at once, and removes this one when the last byte has come.
    if begun := next((name for name in names if f"{name}.aria2" in here), None):
        return Fault(
            "doubtful", f"{folder / begun} seems to be an unfinished download: {begun}.aria2 is there"
        )
    return None


def _file_faults(paths: list[Path]) -> list[Fault]:
    if len(paths) < 4:
        return list(filter(None, map(file_fault, paths)))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(READERS) as pool:
        return list(filter(None, pool.map(file_fault, paths)))


def _first(faults: Iterable[Fault | None]) -> Fault | None:
    """A certain fault comes before a doubt."""
    return min(filter(None, faults), key=lambda fault: fault.kind == "doubtful", default=None)


def _lacking(folder: Path, missing: int, total: int, example: str) -> str:
    which = f"{', such as' if missing > 1 else ':'} {example[:200]}"
    return f"{folder} lacks {missing} of its {total} weight files{which}{_unfinished(folder)}"


def _no_weights(folder: Path) -> Fault:
    unfinished = _unfinished(folder)
    return Fault("missing" if unfinished else "empty", f"{folder} holds no weight files{unfinished}")


def _unfinished(folder: Path) -> str:
    """Words to add to a fault. Alone, such a file proves nothing: an earlier attempt may have left it."""
    found = [path for pattern in PARTIAL_FILES for path in folder.glob(pattern)]
    for snapshot in (folder, folder.parent):
        if snapshot.parent.name == "snapshots":
            found += snapshot.parent.parent.glob("blobs/*.incomplete")
    return f"; its download is unfinished ({found[0].name[-80:]})" if found else ""
