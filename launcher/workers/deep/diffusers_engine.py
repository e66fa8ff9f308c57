"""Our diffusers worker as the judge: its own checks, loading and split, for rank 0 on the meta device."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from job_file import Job, read_job

from deep import accelerator, groups, guesses
from deep.blame import RefusedError, failure_of
from deep.trial import Question, Trial

ATTENTION = "DIFFUSERS_ATTN_BACKEND"
_doubts_of_kernels: list[str] = []  # why a kernel that is missing here may be there for the real launch


def prepare(question: Question) -> None:
    platform = question.device["platform"]
    if not {"cuda": torch.version.cuda, "npu": find_spec("torch_npu")}.get(platform, True):
        _doubts_of_kernels.append(f"this interpreter's torch is not built for {platform}")
    accelerator.become(question.device)
    groups.pretend()
    if platform != "cpu":
        import_module(f"deep.{platform}").pretend()
        torch.accelerator.current_accelerator = lambda *args, **kwargs: torch.device(platform)
    # Diffusers reads the variable as it is imported. Each trial gives it the launch's own.
    with mock.patch.dict(os.environ, {ATTENTION: "native"}):
        for name in ("diffusers.models.attention_dispatch", "deep.components", "run_diffusers"):
            import_module(name)
    # A kernel's package may be installed, and need a driver to load. Torch's own options don't count.
    broken = (one.what for one in guesses.made if one.what.endswith("could not be imported"))
    _doubts_of_kernels.extend(what for what in broken if not what.startswith("torch."))
    with suppress(Exception):  # a trial says what is wrong, if it matters
        import_module("pipelines").pipeline_class(_job_of(question))


def examine(question: Question, trial: Trial) -> None:
    import pipelines
    from diffusers.models import attention_dispatch as dispatch
    from ranks import Ranks
    from splits.layout import check_layout, split
    from weights.loading import load_pipeline

    from deep import components

    accelerator.become(question.device)
    job = replace(read_job(question.words[1]), model=question.model)
    pipelines.check_args(job)
    trial.passes("parser")
    kernel = dispatch.AttentionBackendName(os.environ.get(ATTENTION, "native"))
    dispatch._AttentionBackendRegistry.set_active_backend(kernel)
    check_layout(job)
    trial.passes("config")
    if job.rehearse:
        job = _with_saved_miniature(job)
    components.pretend(question.has_weights, trial)
    parts = load_pipeline(job).components if question.has_weights else _from_configs(job, trial)
    transformer = parts["transformer"]
    if any(hasattr(one, "_attention_backend") for one in transformer.attn_processors.values()):
        _check_kernel(kernel, trial)
    if job.parallel.processes > job.parallel.dp:
        torch.distributed.init_process_group(world_size=job.parallel.processes)
        ranks = Ranks(0, job.parallel.processes, job.parallel.dp, torch.device(job.platform))
        split(SimpleNamespace(**parts), job, ranks)
    trial.passes("model", *["checkpoint"] * question.has_weights)
    trial.parts = components.sizes(parts)
    if "transformer" in trial.parts:
        trial.weights["rank 0"] = sum(trial.parts.values())


def control(question: Question) -> Question:
    """The same split of a miniature that has heads for it, saved and loaded as a checkpoint."""
    job = _job_of(question)
    degrees = {axis: getattr(job.parallel, axis) for axis in ("dp", "tp", "ulysses", "ring")}
    small = json.loads(question.files[question.plain_words[1]]) | {
        "family": "qwen-image" if job.family == "qwen-image" else "flux",
        "parallel": degrees,
        "heads": job.parallel.tp * job.parallel.ulysses,
        "rehearse": True,
    }
    files = {question.words[1]: json.dumps(small)}
    return replace(question, files=files, env={ATTENTION: "native"}, has_weights=True, model_files={})


def _job_of(question: Question) -> Job:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        print(question.files[question.words[1]], file=file, flush=True)
        return read_job(file.name)


def _with_saved_miniature(job: Job) -> Job:
    import miniatures

    folder = tempfile.mkdtemp()
    miniatures.build(job.family, job.heads).save_pretrained(folder)
    return replace(job, model=folder, rehearse=False)


def _from_configs(job: Job, trial: Trial) -> dict[str, Any]:
    """Each component that the pipeline's class takes, and whose config is at hand."""
    import pipelines

    from deep import components

    folder, parts, absent = Path(job.model), dict[str, Any](), []
    listed = folder / "model_index.json"
    index = json.loads(listed.read_text(encoding="utf-8-sig")) if listed.is_file() else {}
    for name, (kind, *_) in pipelines.pipeline_class(job)._get_signature_types().items():
        if not (isinstance(kind, type) and issubclass(kind, torch.nn.Module)) or name == "image_encoder":
            continue
        library, own_class = index.get(name) or ("", "")
        if library is None:
            parts[name] = None
        elif name == "transformer" or (folder / name / "config.json").is_file():
            kind = (
                getattr(sys.modules[library], own_class) if library in ("diffusers", "transformers") else kind
            )
            parts[name] = components.from_config(kind, folder / name, getattr(torch, job.dtype), trial)
        else:
            absent.append(name)
    if absent:
        trial.left_out.append(f"the {', '.join(absent)} and their weights: they are not on this machine")
    trial.left_out.append("the checkpoint: it is not all on this machine")
    return parts


def _check_kernel(kernel: Any, trial: Trial) -> None:
    """Diffusers makes this check only when a call chooses the kernel. Without it, the first step fails."""
    from diffusers.models.attention_dispatch import _check_attention_backend_requirements

    try:
        _check_attention_backend_requirements(kernel)
    except RuntimeError as error:
        if not _doubts_of_kernels:
            failure = failure_of(error)
            raise RefusedError(failure.message, failure.where) from error
        trial.left_out.append(f"the attention kernel, as {_doubts_of_kernels[0]}. Diffusers says: {error}")
