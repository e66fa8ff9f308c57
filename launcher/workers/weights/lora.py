"""Add a job's LoRAs to its pipeline, as layers of their own. No weight of the model is read or changed."""

import json
import re
from pathlib import Path
from typing import Any

import torch
from job_file import Job, Lora, WorkerError
from pipelines import denoisers
from safetensors import safe_open
from safetensors.torch import load_file

from weights.sources import PEFT_FILE, explained, lora_file

LOW_NOISE = re.compile(r"low[-_ ]?noise", re.I)
PEFT_PREFIX = "base_model.model."
SETTINGS = "lora_adapter_metadata"
STAND_IN_RANK = 4


def attach(pipeline: Any, job: Job) -> None:
    if job.loras and job.rehearse:
        _attach_stand_in(pipeline)
    elif job.loras:
        _attach_files(pipeline, job)


def _attach_files(pipeline: Any, job: Job) -> None:
    scales = {}
    for number, lora in enumerate(job.loras):
        path = lora_file(lora.source)
        for second in experts_of(pipeline, lora, path):
            name = f"adapter{number}{'b' * second}"
            with explained(f"cannot load the LoRA {lora.source}"):
                load(pipeline, name, path, second)
            scales[name] = lora.scale
    pipeline.set_adapters(list(scales), list(scales.values()))
    for model in models_of(pipeline).values():
        model.eval()  # a file's metadata may bring its training's dropout


def models_of(pipeline: Any) -> dict[str, Any]:
    found = {name: getattr(pipeline, name, None) for name in pipeline._lora_loadable_modules}
    return {name: model for name, model in found.items() if model is not None}


def experts_of(pipeline: Any, lora: Lora, path: Path) -> list[bool]:
    """For each time that the file is to be loaded, whether that is into the second transformer."""
    has_two = "transformer_2" in models_of(pipeline)
    if lora.expert == "auto":
        return [has_two and bool(LOW_NOISE.search(path.name))]
    if not has_two:
        raise WorkerError(f"model.lora_expert={lora.expert} needs a pipeline with two transformers")
    return {"high": [False], "low": [True], "both": [False, True]}[lora.expert]


def load(pipeline: Any, name: str, path: Path, second: bool, tensors: dict[str, Any] | None = None) -> None:
    """`tensors` stand in for the file's own, and then its metadata is not read."""
    denoiser = pipeline.transformer_2 if second else next(iter(denoisers(pipeline).values()))
    keys, metadata = header(path)
    if _names_own_layers(keys, denoiser):
        # PEFT and `save_lora_adapter` leave out the component's name, so the pipeline would pass over it all.
        state = {key.removeprefix(PEFT_PREFIX): value for key, value in (tensors or load_file(path)).items()}
        settings = _peft_settings(path, metadata)
        denoiser.load_lora_adapter(
            state, prefix=None, adapter_name=name, metadata=settings, low_cpu_mem_usage=True
        )
        return
    options = {"load_into_transformer_2": True} if second else {}
    pipeline.load_lora_weights(
        tensors or str(path.parent), weight_name=path.name, adapter_name=name, **options
    )


def header(path: Path) -> tuple[list[str], dict[str, str]]:
    with safe_open(path, "pt") as file:
        return list(file.keys()), file.metadata() or {}


def _names_own_layers(keys: list[str], model: torch.nn.Module) -> bool:
    layers = dict(model.named_modules())
    found = [re.fullmatch(r"(.+)\.lora_([AB]\.weight|B\.bias|magnitude_vector.*)", key) for key in keys]
    return all(one and one[1].removeprefix(PEFT_PREFIX) in layers for one in found)


def _peft_settings(path: Path, metadata: dict[str, str]) -> dict[str, Any] | None:
    """They hold alpha, without which the LoRA would have another strength."""
    if SETTINGS in metadata:
        return dict(json.loads(metadata[SETTINGS]))
    if path.name != PEFT_FILE or not (path.parent / "adapter_config.json").is_file():
        return None
    from peft import LoraConfig

    return dict(LoraConfig.from_pretrained(str(path.parent)).to_dict())


def _attach_stand_in(pipeline: Any) -> None:
    """No real LoRA fits a miniature, so a seeded one takes the same road through the layout."""
    from peft import LoraConfig, inject_adapter_in_model

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        for model in denoisers(pipeline).values():
            layers = [key for key, one in model.named_modules() if isinstance(one, torch.nn.Linear)]
            config = LoraConfig(r=STAND_IN_RANK, lora_alpha=1, target_modules=layers, init_lora_weights=False)
            inject_adapter_in_model(config, model).eval()
