"""A diffusion stage of vLLM-Omni: its own engine and worker, for rank 0 on the meta device."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn
from unittest import mock

import torch

from deep import checkpoint, vllm_groups
from deep.meta import META, OnMeta
from deep.trial import Question, Trial
from deep.vllm_ranks import Ready

# Omni's pipelines that are known to load each component whole.
LOADED_WHOLE = ("FluxPipeline", "QwenImagePipeline", "StableDiffusion3Pipeline")


def configured(runtime: Any, replica: Any) -> Any:
    from vllm_omni.engine.stage_init_utils import build_diffusion_config

    config = build_diffusion_config(runtime._model, replica.stage_cfg, replica.metadata)
    config.enrich_config()
    return config


def examine(config: Any, question: Question, trial: Trial) -> None:
    from vllm.utils.import_utils import resolve_obj_by_qualname
    from vllm_omni.diffusion.diffusion_engine import DiffusionEngine
    from vllm_omni.diffusion.worker.diffusion_worker import WorkerWrapperBase
    from vllm_omni.platforms import current_omni_platform

    from deep import components

    def start_rank_0(engine: object, *args: object) -> NoReturn:
        with OnMeta(question.device["platform"]):
            WorkerWrapperBase(
                gpu_id=0,
                od_config=config,
                base_worker_class=resolve_obj_by_qualname(current_omni_platform.get_diffusion_worker_cls()),
                worker_extension_cls=config.worker_extension_cls,
                custom_pipeline_args=config.custom_pipeline_args,
            )
        raise Ready

    vllm_groups.pretend_communicators()
    components.pretend(question.has_weights, trial, strict=config.model_class_name in LOADED_WHOLE)
    _do_without_tokenizers(trial)
    _pretend_loader(config, question, trial)
    config.enforce_eager = True  # compiling is left to the first request anyway
    DiffusionEngine._init_executor = start_rank_0
    with suppress(Ready):
        DiffusionEngine.make_engine(config)
    trial.passes("model", *["checkpoint"] * question.has_weights)
    if not question.has_weights:
        trial.left_out.append("the checkpoint: it is not all on this machine")


def _do_without_tokenizers(trial: Trial) -> None:
    """A pipeline only keeps them for its requests."""
    from transformers import AutoTokenizer, PreTrainedTokenizerBase

    def guard(owner: Any) -> None:
        load = owner.from_pretrained.__func__

        def load_if_there(kind: object, source: str, *args: Any, **options: Any) -> Any:
            if Path(source).is_dir() and not Path(source, options.get("subfolder") or "").is_dir():
                trial.left_out.append("the tokenizer: it is not on this machine")
                return mock.Mock(model_max_length=77)
            return load(kind, source, *args, **options)

        owner.from_pretrained = classmethod(load_if_there)

    for owner in (AutoTokenizer, PreTrainedTokenizerBase):
        guard(owner)


def _pretend_loader(config: Any, question: Question, trial: Trial) -> None:
    from vllm_omni.diffusion.model_loader import diffusers_loader

    from deep import components

    loader = diffusers_loader.DiffusersPipelineLoader
    build, load_weights, load_model = (
        diffusers_loader.initialize_model,
        loader.load_weights,
        loader.load_model,
    )

    def build_on_meta(*args: Any, **kwargs: Any) -> Any:
        with META:  # offloading builds on the host
            return build(*args, **kwargs)

    def load_headers(self: Any, model: torch.nn.Module, **options: Any) -> None:
        if not question.has_weights:
            return
        ledger = checkpoint.Ledger(model)
        for name in [name for name in vars(diffusers_loader) if name.endswith("_weights_iterator")]:
            setattr(diffusers_loader, name, lambda files, *args, **kwargs: ledger.tensors_in(files))
        with ledger:
            load_weights(self, model, **options)  # it refuses a missing weight by itself
        ledger.check(set(), config.num_gpus, is_deferred=bool(config.quantization_config))

    def load_and_count(*args: Any, **kwargs: Any) -> Any:
        pipeline = load_model(*args, **kwargs)
        if config.quantization_config:
            trial.left_out.append("the size of the weights, which are quantised")
            return pipeline
        trial.parts = components.sizes(dict(pipeline.named_children()))
        trial.weights["rank 0"] = sum(trial.parts.values())
        return pipeline

    diffusers_loader.initialize_model = build_on_meta
    loader.load_weights, loader.load_model = load_headers, load_and_count
