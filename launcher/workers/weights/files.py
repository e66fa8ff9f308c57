"""Find a pipeline's folder, and download from the hub only the files that the job loads."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path, PurePath
from typing import Any

import torch.distributed as dist
from diffusers import DiffusionPipeline
from huggingface_hub import list_repo_files, try_to_load_from_cache

SHARD = r"(?:-\d+-of-\d+)?"
WEIGHTS = re.compile(rf"\w*model{SHARD}(?:\.(\w+))?{SHARD}\.(?:safetensors|bin)")


def variant_of(path: PurePath) -> str | None:
    found = WEIGHTS.fullmatch(path.name)
    return found[1] if found else None


def needed_variant(paths: Iterable[PurePath], skipped: Collection[str] = ()) -> str | None:
    """Such as fp16, where a component is there only under such a name."""
    by_part: dict[str, set[str | None]] = {}
    for path in paths:
        if WEIGHTS.fullmatch(path.name) and path.parent.name not in ("", *skipped):
            by_part.setdefault(path.parent.name, set()).add(variant_of(path))
    named = [set(map(str, variants)) for variants in by_part.values() if None not in variants]
    return min(set.intersection(*named) or named[0], key=lambda one: (one != "fp16", one)) if named else None


def pipeline_folder(model: str, skipped: Collection[str]) -> Path:
    """Every rank must call it. The first of each node downloads, and the others then find the files."""
    if Path(model).is_dir():
        return Path(model)
    first = os.environ.get("LOCAL_RANK", "0") == "0"
    folder = _download(model, skipped) if first else None
    if dist.is_initialized():
        dist.barrier()
    return folder or _download(model, skipped)


def _download(model: str, skipped: Collection[str]) -> Path:
    pipeline: Any = DiffusionPipeline
    variant = needed_variant(_listing(model), skipped)
    return Path(pipeline.download(model, variant=variant, **dict.fromkeys(skipped)))


def _listing(model: str) -> list[PurePath]:
    try:
        return [PurePath(name) for name in list_repo_files(model) if name.count("/") == 1]
    except Exception:  # Offline, or refused. The download then uses the cache, or says why it cannot.
        index = try_to_load_from_cache(model, "model_index.json")
        return list(Path(index).parent.glob("*/*")) if isinstance(index, str) else []
