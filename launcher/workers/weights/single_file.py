"""`model.transformer`: a file or a folder in place of the pipeline's own transformer."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import diffusers
import torch
from accelerate import init_empty_weights
from job_file import Job, WorkerError
from pipelines import pipeline_class
from safetensors.torch import load_file

from weights.checkpoint_layout import Tensors, fitted
from weights.layers import keep_reported_dtype, store, stored_layers
from weights.mapped import assign
from weights.sources import FILE_SUFFIXES, explained, is_here, transformer_path


def components(job: Job) -> dict[str, Any]:
    """The models that the pipeline is not to load itself, by their names in it."""
    check(job)
    loaded = {}
    for name, kind, source in _replaced(job):
        path = transformer_path(source, name)
        with _about(source, job):
            load = _from_folder if _has_config(path) else _from_gguf if _is_gguf(path) else _from_safetensors
            loaded[name] = load(kind, job, name, path).eval()
    return loaded


def check(job: Job, local_only: bool = False) -> None:
    """From the files' headers alone."""
    for name, kind, source in _replaced(job):
        if local_only and not is_here(source):
            continue
        path = transformer_path(source, name)
        with _about(source, job):
            if _is_gguf(path) and job.parallel.tp > 1:
                raise WorkerError("tp cannot split GGUF's packed weights: use Ulysses or ring")
            config = config_of(kind, job, name)
            if "quantization_config" not in config and (tensors := _headers(path)):
                fitted(empty_model(kind, config), tensors)


def config_of(kind: Any, job: Job, name: str) -> dict[str, Any]:
    """The pipeline's own, unless a folder brings another. A single file has a number format of its own."""
    source = _sources(job).get("transformer" if name == "unet" else name)
    if source and not source.endswith(FILE_SUFFIXES) and _has_config(path := transformer_path(source, name)):
        return dict(kind.load_config(path))
    config = kind.load_config(job.model, subfolder=name)
    return {key: value for key, value in config.items() if key != "quantization_config"}


def empty_model(kind: Any, config: dict[str, Any]) -> Any:
    with init_empty_weights():
        return kind.from_config({key: value for key, value in config.items() if key != "quantization_config"})


def _sources(job: Job) -> dict[str, str]:
    given = {"transformer": job.transformer, "transformer_2": job.transformer_2}
    return {name: source for name, source in given.items() if source and not job.rehearse}


def _replaced(job: Job) -> Iterator[tuple[str, Any, str]]:
    for name, source in _sources(job).items():
        with explained(f"cannot load {job.model}"):
            index = pipeline_class(job).load_config(job.model)
        name = "unet" if name == "transformer" and "unet" in index else name
        _library, class_name = index.get(name) or (None, None)
        if not hasattr(diffusers, class_name or ""):
            raise WorkerError(f"{job.model} has no {name} that {source} could replace")
        yield name, getattr(diffusers, str(class_name)), source


@contextmanager
def _about(source: str, job: Job) -> Iterator[None]:
    what = f"{source} cannot be the transformer of {job.model}"
    with explained(what):
        try:
            yield
        except WorkerError as error:
            raise WorkerError(f"{what}: {error}") from error


def _has_config(path: Path) -> bool:
    return (path / "config.json").is_file()


def _is_gguf(path: Path) -> bool:
    return path.suffix == ".gguf"


def _mapped(path: Path) -> Tensors:
    """Nothing is read until it is used. A folder's files are shards."""
    files = sorted(path.glob("[!.]*.safetensors")) if path.is_dir() else [path]
    if not files and not _has_config(path):
        raise WorkerError("it holds no .safetensors files")
    return {key: tensor for file in files for key, tensor in load_file(file).items()}


def _headers(path: Path) -> Tensors:
    if not _is_gguf(path):
        return {key: torch.empty_like(tensor, device="meta") for key, tensor in _mapped(path).items()}
    import gguf

    tensors = gguf.GGUFReader(path).tensors
    return {one.name: torch.empty(one.shape.tolist()[::-1], device="meta") for one in tensors}


def _from_folder(kind: Any, job: Job, _name: str, path: Path) -> Any:
    model, found = kind.from_pretrained(path, dtype=getattr(torch, job.dtype), output_loading_info=True)
    if missing := found["missing_keys"]:
        raise WorkerError(f"it lacks {len(missing)} tensors, such as {min(missing)}")
    return model


def _from_safetensors(kind: Any, job: Job, name: str, path: Path) -> Any:
    dtype = getattr(torch, job.dtype)
    before = kind._set_default_torch_dtype(dtype)  # for the buffers that it computes
    try:
        model = empty_model(kind, config_of(kind, job, name))
    finally:
        torch.set_default_dtype(before)
    tensors, scales = fitted(model, _mapped(path))
    scales = {key: one for key, one in scales.items() if key in tensors and bool((one != 1).any())}
    assign(model, tensors, dtype, model._keep_in_fp32_modules or ())  # FP8 stays at one byte a weight
    stored = set(stored_layers(model))
    for key, scale in scales.items():
        if (layer := model.get_submodule(key.rpartition(".")[0])) in stored:
            store(layer, layer.stored, layer.compute_dtype, scale.to(layer.compute_dtype))
        else:
            layer.weight.data = (layer.weight.data * scale).to(layer.weight.dtype)
    keep_reported_dtype(model, dtype)
    return model


def _from_gguf(kind: Any, job: Job, name: str, path: Path) -> Any:
    from diffusers.models.model_loading_utils import load_gguf_checkpoint
    from diffusers.quantizers.gguf.utils import dequantize_gguf_tensor

    model, dtype = empty_model(kind, config_of(kind, job, name)), getattr(torch, job.dtype)
    tensors, _scales = fitted(model, load_gguf_checkpoint(path))
    # Only linear layers can compute from packed weights.
    linear = {f"{key}.weight" for key, layer in model.named_modules() if isinstance(layer, torch.nn.Linear)}
    state = {key: one if key in linear else dequantize_gguf_tensor(one) for key, one in tensors.items()}
    return kind.from_single_file(
        model.state_dict() | state,  # with all its names there, nothing is converted again
        config=job.model,
        subfolder=name,
        dtype=dtype,
        quantization_config=diffusers.GGUFQuantizationConfig(compute_dtype=dtype),
    )
