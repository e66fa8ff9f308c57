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
from typing import Any
from unittest import mock

import torch
from job_file import Job, WorkerError, read_job

from deep import accelerator, groups, guesses
from deep.blame import RefusedError, failure_of
from deep.trial import Question, Trial

ATTENTION = "DIFFUSERS_ATTN_BACKEND"
_doubts_of_kernels: list[str] = []  # why a kernel that is missing here may be there for the real launch


def prepare(question: Question) -> None:
    platform = question.device["platform"]
    if not {"cuda": torch.version.cuda, "npu": find_spec("torch_npu")}.get(platform, True):
        _doubts_of_kernels.append(f"this interpreter's torch is not built for {platform}")
    # It needs a real device to import, and no component is built quantised here.
    sys.modules["bitsandbytes"] = None  # type: ignore[assignment]
    accelerator.become(question.device)
    groups.pretend()
    if platform != "cpu":
        import_module(f"deep.{platform}").pretend()
        torch.accelerator.current_accelerator = lambda *args, **kwargs: torch.device(platform)
    # Diffusers reads the variable as it is imported. Each trial gives it the launch's own.
    with mock.patch.dict(os.environ, {ATTENTION: "native"}):
        for name in ("diffusers.models.attention_dispatch", "deep.pipeline_parts", "run_diffusers"):
            import_module(name)
    # A kernel's package may be installed, and need a driver to load. Torch's own options don't count.
    broken = (one.what for one in guesses.made if one.what.endswith("could not be imported"))
    _doubts_of_kernels.extend(what for what in broken if not what.startswith("torch."))
    with suppress(Exception):  # a trial says what is wrong, if it matters
        import_module("pipelines").pipeline_class(_job_of(question))


def examine(question: Question, trial: Trial) -> None:
    import pipelines
    from diffusers.models import attention_dispatch as dispatch
    from splits.layout import check_layout

    from deep import components, pipeline_parts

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
    _check_added_files(job, trial)
    # A transformer that another replaces need not be there, or be sound.
    has_weights = question.has_weights and not (job.transformer or job.transformer_2)
    pipeline = pipeline_parts.built(job, has_weights, trial)
    denoisers = pipelines.denoisers(pipeline)
    layers = (layer for model in denoisers.values() for layer in model.modules())
    if any(hasattr(getattr(layer, "processor", None), "_attention_backend") for layer in layers):
        _check_kernel(kernel, trial)
    if job.parallel.processes > job.parallel.dp:
        _split(pipeline, job)
    trial.passes("model", *["checkpoint"] * has_weights)
    trial.parts = components.sizes(vars(pipeline))
    if job.quantization or job.transformer or job.transformer_2:
        trial.parts = {name: size for name, size in trial.parts.items() if name not in denoisers}
        trial.left_out.append(f"the size of the {' and '.join(denoisers)}, which is quantised or replaced")
    if denoisers and denoisers.keys() <= trial.parts.keys():
        trial.weights["rank 0"] = sum(trial.parts.values())


def _check_added_files(job: Job, trial: Trial) -> None:
    from weights import lora_check, single_file
    from weights.sources import is_here

    sources = [job.transformer, job.transformer_2, *(lora.source for lora in job.loras)]
    trial.left_out += [f"{one}: it is not on this machine" for one in sources if one and not is_here(one)]
    for what, check in (("model.transformer", single_file.check), ("the LoRA", lora_check.check)):
        try:
            check(job, local_only=True)
        except WorkerError as error:
            if error.__cause__ is None:  # the worker's own verdict, and no library's failure
                raise RefusedError(str(error), failure_of(error).where) from error
            if not trial.excuses(error, what):
                raise


def _split(pipeline: Any, job: Job) -> None:
    from ranks import Ranks
    from splits.layout import mesh_of, split
    from splits.tensor import can_split_encoder, split_weights

    torch.distributed.init_process_group(world_size=job.parallel.processes)
    ranks = Ranks(0, job.parallel.processes, job.parallel.dp, torch.device(job.platform))
    split(pipeline, job, ranks)
    if job.parallel.tp > 1 and job.offload == "none":  # as weights/sharding.py does, which needs data
        for name, model in vars(pipeline).items():
            if "encoder" in name and model is not None and can_split_encoder(model, job.parallel.tp):
                split_weights(model, mesh_of(job, ranks)["tp"])


def control(question: Question) -> Question:
    """The same split of a miniature that has heads for it, saved and loaded as a checkpoint."""
    job = _job_of(question)
    degrees = {axis: getattr(job.parallel, axis) for axis in ("dp", "tp", "ulysses", "ring")}
    small = json.loads(question.files[question.plain_words[1]]) | {
        "family": "flux",
        "pipeline": None,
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
