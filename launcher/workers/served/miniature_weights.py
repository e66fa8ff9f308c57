"""Weights for a rehearsal that are the same however vLLM splits the model.

vLLM's dummy loader draws each rank's shard by itself. This one takes its place, and hands whole tensors
to the model's own loader: the first layers of the checkpoint, or seeded ones.
"""

from __future__ import annotations

import copy
import glob
import json
import math
import pkgutil
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import torch

Tensors = Iterator[tuple[str, torch.Tensor]]
NUMBERED = re.compile(r"(.*?\b(?:layers?|h|blocks))\.(\d+)\.")
TOWER = re.compile(r"vis|image|audio|speech|sound")
POOL = 4_194_301  # a prime, so that no two rows of a matrix begin at the same place in the pool


def install(patterns: Sequence[str], layers: int, extension: str | None) -> type:
    """Run in each worker before it loads. Gives the class for --worker-extension-cls."""
    try:
        _replace_dummy_loader(partial(first_layers, patterns, layers) if patterns else seeded)
    except (ImportError, AttributeError) as problem:
        _report(problem)
    return pkgutil.resolve_name(extension) if extension else type("Extension", (), {})


def _replace_dummy_loader(source: Callable[[Any], Tensors]) -> None:
    from vllm.model_executor.model_loader.default_loader import DefaultModelLoader
    from vllm.model_executor.model_loader.dummy_loader import DummyModelLoader

    fill_with_noise = DummyModelLoader.load_weights

    def load_weights(self: Any, model: Any, model_config: Any) -> None:
        DummyModelLoader.load_weights = fill_with_noise  # a draft model comes later, and needs no more
        try:
            settings = copy.copy(self.load_config)
            settings.load_format = "auto"
            loader = DefaultModelLoader(settings)
            if not hasattr(loader, "get_all_weights"):
                raise AttributeError("this release's loader has no get_all_weights")
            loader.get_all_weights = lambda *_, **__: source(model_config)
            loader.load_weights(model, model_config)
        except Exception as problem:  # our miniature may be at fault, so the launch must not fail for it
            _report(problem)
            fill_with_noise(self, model, model_config)
        else:
            _report(None)

    DummyModelLoader.load_weights = load_weights


def _report(problem: Exception | None) -> None:
    reason = problem and f"{type(problem).__name__}: {problem}".partition("\n")[0][:200]
    sys.stdout.write(f"@launch {json.dumps({'event': 'miniature', 'problem': reason})}\n")
    sys.stdout.flush()


def first_layers(patterns: Sequence[str], layers: int, model_config: Any) -> Tensors:
    """The checkpoint, which has `layers` layers, without those that the miniature lacks."""
    from safetensors import safe_open

    names = {}
    for path in sorted(path for pattern in patterns for path in glob.glob(pattern)):  # noqa: PTH207
        with safe_open(path, "pt") as file:
            names[path] = list(file.keys())
    kept = getattr(model_config.hf_text_config, "num_hidden_layers", layers)
    unwanted = later_layers([name for found in names.values() for name in found], layers, kept)
    for path, found in names.items():
        with safe_open(path, "pt") as file:
            yield from ((name, file.get_tensor(name)) for name in found if name not in unwanted)


def later_layers(names: Sequence[str], layers: int, kept: int) -> set[str]:
    """Towers for pictures and sound have numbered layers too, and stay whole."""
    places = {name: (found[1], int(found[2])) for name in names if (found := NUMBERED.match(name))}
    stacks = {stack for stack, index in places.values() if index == layers - 1 and not TOWER.search(stack)}
    return {name for name, (stack, index) in places.items() if stack in stacks and index >= kept}


def seeded(model_config: Any) -> Tensors:
    for name, like in checkpoint_layout(model_config.hf_config).items():
        yield (
            name,
            seeded_tensor(name, like.shape).to(
                model_config.dtype if like.is_floating_point() else like.dtype
            ),
        )


def checkpoint_layout(config: Any) -> Mapping[str, torch.Tensor]:
    """Empty tensors, named and shaped as Transformers would save this model."""
    import transformers

    if getattr(config, "quantization_config", None):
        raise ValueError("quantised weights cannot be seeded")
    kind = getattr(transformers, config.architectures[0])
    with torch.device("meta"):
        model = kind._from_config(kind.config_class.from_dict(config.to_dict()))
    first_name: dict[int, str] = {}  # of tied tensors, only the first is saved
    tensors = {
        name: tensor.detach()
        for name, tensor in model.state_dict(keep_vars=True).items()
        if first_name.setdefault(id(tensor), name) == name
    }
    try:
        from transformers.conversion_mapping import get_model_conversion_mapping
        from transformers.core_model_loading import revert_weight_conversion
    except ImportError:  # before version 5, the names in memory are mostly those on disk
        return tensors
    if hasattr(config, "vision_config"):  # published towers have a prefix that a new model is saved without
        model._weight_conversions = get_model_conversion_mapping(model, add_legacy=False) or None
    return revert_weight_conversion(model, tensors)


def seeded_tensor(name: str, shape: Sequence[int]) -> torch.Tensor:
    """Scaled so that each layer and the context matter. vLLM's own dummy weights give flat logits."""
    count, start = math.prod(shape), zlib.crc32(name.encode()) % POOL
    # Repeating a pool is as fast as copying memory. Drawing a large model's experts would take minutes.
    noise = _pool().roll(-start)[:count].repeat(math.ceil(count / POOL))[:count].view(tuple(shape))
    if len(shape) > 1:
        return noise / math.sqrt(shape[-1] if len(shape) < 4 else count // shape[0])
    return noise / 10 + bool(re.search(r"(weight|scale|scalar|_var|gamma)$", name))


@cache
def _pool() -> torch.Tensor:
    return torch.randn(POOL, generator=torch.Generator().manual_seed(0), dtype=torch.float32, device="cpu")
