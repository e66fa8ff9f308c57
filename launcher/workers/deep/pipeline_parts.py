"""A job's components on the meta device: from its checkpoint's headers, or from the configs at hand."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pipelines
import torch
from diffusers.pipelines.pipeline_loading_utils import simple_get_class_obj
from job_file import Job
from weights.loading import load_pipeline

from deep import components
from deep.trial import Trial


def built(job: Job, has_weights: bool, trial: Trial) -> SimpleNamespace:
    components.pretend(has_weights, trial, knows_encoders=job.family != pipelines.OWN_FILES)
    if has_weights:
        return SimpleNamespace(**load_pipeline(replace(job, loras=[]), mapped=False).components)
    return SimpleNamespace(**_from_configs(job, trial))


def _from_configs(job: Job, trial: Trial) -> dict[str, Any]:
    """Each component that the pipeline's class takes, and whose config is at hand."""
    pipeline, parts, absent = pipelines.pipeline_class(job), dict[str, Any](), []
    listed = Path(job.model, "model_index.json")
    index = json.loads(listed.read_text(encoding="utf-8-sig")) if listed.is_file() else {}
    for name, (kind, *_) in pipeline._get_signature_types().items():
        entry, folder = index.get(name), _folder_of(name, job)
        has_config = (folder / "config.json").is_file()
        if has_config and isinstance(entry, list) and entry[0]:
            kind = simple_get_class_obj(*entry)
        if not (isinstance(kind, type) and issubclass(kind, torch.nn.Module)):
            continue
        if isinstance(entry, list) and not entry[0]:
            parts[name] = None
        elif has_config or name in ("transformer", "unet"):
            parts[name] = components.from_config(kind, folder, getattr(torch, job.dtype), trial)
        elif entry or name not in pipeline._optional_components:
            absent.append(name)
    if absent:
        trial.left_out.append(f"the {', '.join(absent)} and their weights: they are not on this machine")
    replaced = job.transformer or job.transformer_2
    why = "its transformer is replaced" if replaced else "it is not all on this machine"
    trial.left_out.append(f"the checkpoint: {why}")
    return parts


def _folder_of(name: str, job: Job) -> Path:
    """A folder in place of a transformer brings its own config."""
    sources = {"transformer": job.transformer, "unet": job.transformer, "transformer_2": job.transformer_2}
    own = [Path(source, inner) for inner in (name, "") if (source := sources.get(name))]
    return next((folder for folder in own if (folder / "config.json").is_file()), Path(job.model, name))
