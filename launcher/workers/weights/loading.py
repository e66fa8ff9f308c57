"""Load a job's pipeline, and put it on its device."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from job_file import Job, WorkerError
from pipelines import denoisers, pipeline_class
from safetensors import SafetensorError

from weights import lora, lora_check, single_file
from weights.files import needed_variant, pipeline_folder
from weights.layers import can_cast, keep_reported_dtype, stored_layers, widen
from weights.mapped import load_mapped
from weights.offload import HOST, distribute, encoders, models, waits_on_host
from weights.prompt_memory import remember_prompts
from weights.quantisation import chosen_layers, quantise

# Their makers and diffusers' examples load the VAE in float32: 16 bits spoil the video.
FLOAT32_VAE = ("Allegro", "ChronoEdit", "Helios", "LucyEdit", "SkyReelsV2", "Wan")
LARGE_COMPONENTS = ("transformer", "unet", "text_encoder")


def load_pipeline(job: Job, mapped: bool = True) -> Any:
    """The job's pipeline on the host: the checkpoint, or its miniature in a rehearsal.

    With `mapped`, large weights stay in their files until `place`. Without, every layer is diffusers' own.
    """
    lora_check.check(job)
    if job.rehearse:
        import miniatures

        pipeline = miniatures.for_job(job)
    else:
        try:
            pipeline = _from_files(job, mapped)
        except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
            reason = " ".join(str(error).split())
            raise WorkerError(f"cannot load {job.model}: {type(error).__name__}: {reason}") from error
    lora.attach(pipeline, job)
    if job.vae_tiling:
        _tile(pipeline)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def _from_files(job: Job, mapped: bool) -> Any:
    kind, dtype = pipeline_class(job), getattr(torch, job.dtype)
    parts = single_file.components(job)
    folder = pipeline_folder(job.model, parts)
    index = kind.load_config(folder)
    variant = needed_variant([path for path in folder.glob("*/*") if path.parent.name in index], parts)
    if mapped:
        taken = {name: entry for name, entry in index.items() if name in kind._get_signature_keys(kind)[0]}
        parts |= _mapped_components(folder, taken, parts, dtype, variant)
    wide_vae = kind.__name__.startswith(FLOAT32_VAE)
    dtypes = {"default": dtype, "vae": torch.float32} if wide_vae else dtype
    return kind.from_pretrained(str(folder), torch_dtype=dtypes, variant=variant, **parts)


def _mapped_components(
    folder: Path, index: dict[str, Any], replaced: Collection[str], dtype: torch.dtype, variant: str | None
) -> dict[str, Any]:
    found = {
        name: load_mapped(folder / name, str(entry[0]), str(entry[1]), dtype, variant)
        for name, entry in index.items()
        if name.startswith(LARGE_COMPONENTS) and name not in replaced and isinstance(entry, list)
    }
    return {name: model for name, model in found.items() if model is not None}


def _tile(pipeline: Any) -> None:
    try:
        pipeline.vae.enable_tiling()
    except (AttributeError, NotImplementedError) as error:
        name = type(pipeline).__name__
        raise WorkerError(f"{name} has no VAE that can work in tiles: leave engine.vae_tiling out") from error


def place(pipeline: Any, job: Job, device: torch.device) -> None:
    """Quantise what tp has not, and move to the device whatever is not offloaded."""
    home = HOST if waits_on_host(job) else device
    for model in denoisers(pipeline).values():
        if job.quantization and not hasattr(model, "cuts"):
            dtype = model.dtype
            for layer in chosen_layers(model, job.quantization).values():
                quantise(layer, job.quantization, device, home)
            keep_reported_dtype(model, dtype)
    for name, model in models(pipeline).items():
        waits = job.offload != "none" and name in encoders(pipeline)
        for layer in stored_layers(model):
            if not can_cast(layer, device):
                widen(layer, HOST if waits else home)
    distribute(pipeline, job, device)
    if job.offload != "none":
        remember_prompts(pipeline)
