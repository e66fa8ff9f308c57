"""Try a job's LoRAs on models without weights, and refuse one that would be applied only in part.

Diffusers only warns of a tensor that finds no layer, and its converters drop some in silence. So each of
the file's tensors is followed through the real loader, and must end up in a parameter.
"""

import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from job_file import Job, WorkerError
from pipelines import pipeline_class
from safetensors.torch import load_file
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from weights import lora, single_file
from weights.sources import explained, is_here, lora_file

# FLUX's control models differ from the plain one only in this layer's inputs, and diffusers pads it.
RESIZABLE = "x_embedder"
PAIRED = (".lora_down.", ".lora_up.", ".lora_A.", ".lora_B.")


class Origins(TorchDispatchMode):
    """Knows which of the file's tensors any other tensor was computed from."""

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        super().__init__()
        self.keys = {_storage(tensor): frozenset([key]) for key, tensor in tensors.items()}

    def of(self, tensors: Iterable[Any]) -> frozenset[str]:
        found = (self.keys.get(_storage(one), ()) for one in tensors if isinstance(one, Tensor))
        return frozenset().union(*found)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if "_like" not in func.__name__ and (keys := self.of(tree_leaves((args, kwargs)))):
            self.keys |= {_storage(one): keys for one in tree_leaves(result) if isinstance(one, Tensor)}
        return result


def _storage(tensor: Tensor) -> StorageWeakRef:
    return StorageWeakRef(tensor.untyped_storage())


def check(job: Job, local_only: bool = False) -> None:
    loras = [one for one in job.loras if not local_only or is_here(one.source)]
    if not loras or job.rehearse:
        return
    if not hasattr(kind := pipeline_class(job), "load_lora_weights"):
        raise WorkerError(f"diffusers cannot load a LoRA into {kind.__name__}")
    if not diffusers.utils.USE_PEFT_BACKEND:
        raise WorkerError("a LoRA needs the peft package: pip install peft")
    with explained(f"cannot load {job.model}"):
        pipeline = _without_weights(kind, job)
    for number, one in enumerate(loras):
        path = lora_file(one.source)
        for second in lora.experts_of(pipeline, one, path):
            misfit = f"the LoRA {one.source} does not fit {job.model}"
            with explained(misfit), _quiet():
                fault = next(_faults(pipeline, f"adapter{number}{'b' * second}", path, second), None)
            if fault:
                raise WorkerError(f"{misfit}: {fault}")


def _without_weights(kind: Any, job: Job) -> Any:
    """A pipeline with only what the loader looks at. Memory that is never written to costs nothing."""
    index, pipeline = kind.load_config(job.model), object.__new__(kind)
    vars(pipeline)["hf_device_map"] = {}
    for name in kind._lora_loadable_modules:
        library, class_name = index.get(name) or (None, None)
        model = None
        if library:
            module = getattr(diffusers.pipelines, library, None) or importlib.import_module(library)
            model = _empty(getattr(module, str(class_name)), job, name).to_empty(device="cpu")
        vars(pipeline)[name] = model
    return pipeline


def _empty(kind: Any, job: Job, name: str) -> Any:
    if issubclass(kind, transformers.PreTrainedModel):
        config = kind.config_class.from_pretrained(job.model, subfolder=name)
        with torch.device("meta"):
            model = kind(config)
    else:
        model = single_file.empty_model(kind, single_file.config_of(kind, job, name))
    return torch.nn.Module.to(model, getattr(torch, job.dtype))


@contextmanager
def _quiet() -> Iterator[None]:
    """The real load repeats whatever the libraries have to say."""
    loggers = {one: one.get_verbosity() for one in (diffusers.utils.logging, transformers.utils.logging)}
    for one in loggers:
        one.set_verbosity(one.CRITICAL)
    try:
        yield
    finally:
        for one, level in loggers.items():
            one.set_verbosity(level)


def _faults(pipeline: Any, name: str, path: Path, second: bool) -> Iterator[str]:
    dtype = next(iter(lora.models_of(pipeline).values())).dtype
    # Each gets a storage of its own, and the model's format: transformers would cast in other threads.
    tensors = {
        key: one.to(dtype if one.dim() else one.dtype, copy=True) for key, one in load_file(path).items()
    }
    before = {key: one.shape for key, one in _parameters(pipeline).items()}
    with Origins(tensors) as origins:
        lora.load(pipeline, name, path, second, dict(tensors))
    after = _parameters(pipeline)
    applied = origins.of(after.values())
    if dropped := [key for key in tensors if key not in applied and _matters(key, tensors)]:
        yield f"diffusers would leave out {len(dropped)} of its {len(tensors)} tensors, such as {dropped[0]}"
    for key, parameter in after.items():
        grew = key in before and parameter.shape != before[key]
        if grew and not (RESIZABLE in key and "Control" in type(pipeline).__name__):
            yield f"it needs {key} to be {tuple(parameter.shape)}, and the model's is {tuple(before[key])}"
        if f".{name}." not in key:
            continue
        sources = [tensors[one] for one in origins.of([parameter]) if tensors[one].dim() == 2]
        if parameter.is_meta:
            yield f"it lacks {key.replace(f'.{name}', '')}"
        inputs = {one.shape[1] for one in sources} if ".lora_A." in key and RESIZABLE not in key else None
        if inputs and parameter.shape[1] not in inputs:
            yield f"{key.partition('.lora_A.')[0]} has {parameter.shape[1]} inputs, not {min(inputs)}"
    if not applied:
        yield "none of its tensors is for a layer of this model"
    if lora.SETTINGS in lora.header(path)[1]:  # which may contradict the tensors
        lora.load(pipeline, f"{name}again", path, second)


def _parameters(pipeline: Any) -> dict[str, Tensor]:
    """Under the names that they had before any layer was wrapped."""
    return {
        f"{name}.{key.replace('.base_layer', '')}": parameter
        for name, model in lora.models_of(pipeline).items()
        for key, parameter in model.named_parameters()
    }


def _matters(key: str, tensors: dict[str, Tensor]) -> bool:
    """An alpha is read as a number. Zeros change nothing, nor does a matrix that they multiply."""
    if key.endswith("alpha"):
        return False
    own = next((mark for mark in PAIRED if mark in key), "")
    pair = [key.replace(own, mark) for mark in PAIRED] if own and key.endswith(".weight") else [key]
    return all(tensors[one].any() for one in pair if one in tensors)
