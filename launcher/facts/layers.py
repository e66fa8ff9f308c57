"""Compare the layers that a LoRA or a single file names with a model's own.

Names are written with underscores throughout, as kohya's files have them.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from launcher.core.errors import UsageError
from launcher.core.launch import Launch
from launcher.core.tables import table
from launcher.facts.adapters import Shapes, found_here, replacement_here
from launcher.facts.folders import exists, is_folder, is_quantized, unsharded, weight_files
from launcher.facts.headers import file_fault, tensor_shapes

BLOCK = re.compile(r"([a-z_]*?(?:blocks?|layers))_(\d{1,6})_")


class Target(NamedTuple):
    """What is known of one model of a pipeline."""

    weights: Shapes  # by layer. Empty where its files are not here
    blocks: dict[str, int]  # the length of each list. Empty where that is not known
    width: int | None = None  # one side of each matrix in a block
    names: dict[str, Any] | None = None  # its entry in layer_names.yaml

    @property
    def other_names(self) -> dict[str, str | None]:
        return dict(self.names["blocks"]) if self.names else {}


def flat(name: str) -> str:
    return name.replace(".", "_").removeprefix("text_model_")


def block_counts(layers: Iterable[str]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for found in filter(None, map(BLOCK.match, layers)):
        counts[found[1]] = max(counts.get(found[1], 0), int(found[2]) + 1)
    return counts


def weights_by_layer(shapes: Shapes) -> Shapes:
    matrices = {key: shape for key, shape in shapes.items() if key.endswith(".weight") and len(shape) > 1}
    return {flat(key.removesuffix(".weight")): shape for key, shape in matrices.items()}


def folder_shapes(folder: Path | None) -> Shapes:
    """Empty unless the headers tell of every layer at its true size."""
    try:
        files = weight_files(folder) if folder and is_folder(folder) and not is_quantized(folder) else []
    except (OSError, UsageError):
        return {}
    files = [path for path in files if unsharded(path.name) == unsharded(files[0].name)]
    shards = re.search(r"-of-(\d{1,6})", files[0].name) if files else None
    if any(map(file_fault, files)) or (shards and int(shards[1]) != len(files)):
        return {}
    return {key: shape for path in files for key, shape in tensor_shapes(path).items()}


def own_shapes(launch: Launch, component: str) -> Shapes:
    pipeline = found_here(launch, launch.spec.model.path or "")
    return folder_shapes(pipeline and pipeline / component)


def target_of(launch: Launch, component: str) -> Target:
    shape = launch.diffusion
    is_denoiser = not component.startswith("text_encoder")
    names = table("diffusers/layer_names").get(shape.model_class) if shape and is_denoiser else None
    other = replacement_here(launch, component)
    has_own_form = other is not None and exists(other / "config.json")
    weights = weights_by_layer(folder_shapes(other) if has_own_form else own_shapes(launch, component))
    if weights or has_own_form or not (shape and names and shape.width) or None in names["blocks"].values():
        return Target(weights, block_counts(weights), None, names)
    lengths = (shape.blocks - shape.single_blocks, shape.single_blocks)
    return Target({}, dict(zip(names["blocks"].values(), lengths, strict=False)), shape.width, names)


def block_fault(target: Target, layer: str, inputs: int, outputs: int) -> str | None:
    """Why a layer in a block cannot be the model's, whatever a converter would call it."""
    if not (found := BLOCK.match(layer)):
        return None
    own = target.other_names.get(found[1], found[1])
    if target.names and target.blocks and own and own not in target.blocks:
        return f"it is for a model with {found[1]}, and this one has {' and '.join(target.blocks)}"
    if own in target.blocks and int(found[2]) >= target.blocks[own]:
        return f"it is for {int(found[2]) + 1} or more {found[1]}, and the model has {target.blocks[own]}"
    if target.width and target.width not in (inputs, outputs):
        return f"its {layer} is {outputs} x {inputs}, and the model is {target.width} wide"
    # A fused layer has the inputs of its parts.
    has_them = any(shape[1] == inputs for shape in target.weights.values())
    if target.names and target.weights and not has_them:
        return f"its {layer} has {inputs} inputs, as no layer of the model has"
    return None
