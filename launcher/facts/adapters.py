"""Find the files that `model.lora` and `model.transformer` name, and what they take in memory."""

import os
import re
from collections.abc import Iterable
from math import prod
from pathlib import Path
from typing import NamedTuple

from launcher.core.launch import Launch
from launcher.facts import hub
from launcher.facts.disk import located
from launcher.facts.folders import WEIGHT_SUFFIXES, exists, is_folder, loaded_gib
from launcher.facts.headers import tensor_bytes, tensor_shapes

HUB_SOURCE = re.compile(r"(\w[\w.-]{0,95}/\w[\w.-]{0,95})(?:/(.+))?", re.ASCII)
SINGLE_FILES = (".safetensors", ".gguf")
USUAL_LORA_FILES = ("pytorch_lora_weights.safetensors", "adapter_model.safetensors")
ALL_IN_ONE = "model.diffusion_model."  # beside it may lie a VAE and text encoders
PREFIXES = (ALL_IN_ONE, "diffusion_model.", "transformer.", "unet.")

Shapes = dict[str, tuple[int, ...]]


class OnHub(NamedTuple):
    repository: str
    name: str  # of a file or folder in it; empty for the whole


def on_hub(source: str) -> OnHub | None:
    """`loras/x.safetensors` has the form of a hub id, and is a file."""
    found = HUB_SOURCE.fullmatch(source)
    if not found or found[1].endswith((*WEIGHT_SUFFIXES, ".ckpt")):
        return None
    return OnHub(found[1], found[2] or "")


def found_here(launch: Launch, source: str) -> Path | None:
    """The file or folder, on this disk or in this machine's cache of the hub."""
    path = located(launch, source)
    if path and not exists(path) and (named := on_hub(source)):
        repository = hub.repository_folder(named.repository, {**os.environ, **launch.spec.env})
        path = (snapshot := hub.snapshot_folder(repository, "main")) and snapshot / named.name
        if path and is_folder(path) and not any(path.rglob("*.safetensors")):
            return None
    return path if path and exists(path) else None


def lora_choices(names: Iterable[str]) -> list[str]:
    """Of a folder's files, those that may be the LoRA. The worker chooses alike."""
    found = sorted(name for name in names if re.fullmatch(r"[^./][^/]*\.safetensors", name))
    return [name for name in USUAL_LORA_FILES if name in found][:1] or found


def lora_files(path: Path) -> list[Path]:
    if not is_folder(path):
        return [path]
    return [path / name for name in lora_choices(one.name for one in path.glob("*"))]


def lora_gib(launch: Launch) -> float:
    """Under tp they are merged into the weights."""
    found = [found_here(launch, source) for source in launch.spec.model.lora if launch.parallel.tp == 1]
    files = [file for path in found if path for file in lora_files(path)[:1]]
    return sum(2 * prod(shape) for file in files for shape in tensor_shapes(file).values()) / 2**30


def replacements(launch: Launch) -> dict[str, str]:
    """What is named in place of each component."""
    model = launch.spec.model
    is_unet = model.transformer and launch.diffusion and "unet" in launch.diffusion.denoisers
    given = {"unet" if is_unet else "transformer": model.transformer, "transformer_2": model.transformer_2}
    return {name: source for name, source in given.items() if source}


def replacement_here(launch: Launch, component: str) -> Path | None:
    """Of a whole pipeline's folder, the component's own is meant."""
    source = replacements(launch).get(component)
    path = found_here(launch, source) if source else None
    return path / component if path and is_folder(path / component) else path


def denoiser_keys(keys: Iterable[str]) -> dict[str, str]:
    """A single file's names for the denoiser's tensors, each without its prefix."""
    keys = list(keys)
    prefix = next((one for one in PREFIXES if any(key.startswith(one) for key in keys)), "")
    return {key: key.removeprefix(prefix) for key in keys if key.startswith(prefix)}


def transformer_gib(launch: Launch) -> dict[str, float]:
    """As loaded at 16 bits, for each replaced component whose files are here."""
    found = {name: replacement_here(launch, name) for name in replacements(launch)}
    sizes = {name: _loaded_gib(launch, path) for name, path in found.items() if path}
    return {name: size for name, size in sizes.items() if size}


def _loaded_gib(launch: Launch, path: Path) -> float:
    try:
        if is_folder(path):
            return loaded_gib(path)
        if path.suffix == ".gguf":
            return path.stat().st_size / 2**30
    except OSError:
        return 0
    shapes, stored = tensor_shapes(path), tensor_bytes(path)
    keeps_fp8 = launch.spec.platform.name != "npu" and not (launch.parallel.tp > 1 and launch.spec.model.lora)
    wide = {key: 2 * prod(shapes[key]) for key in denoiser_keys(shapes)}
    return sum(min(size, stored.get(key, size)) if keeps_fp8 else size for key, size in wide.items()) / 2**30
