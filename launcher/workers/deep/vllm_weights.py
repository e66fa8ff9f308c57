"""In place of vLLM's loading of weights: count their bytes, and put the checkpoint's shapes through."""

from __future__ import annotations

import copy
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from deep import checkpoint, guesses
from deep.meta import bytes_of
from deep.trial import Question, Trial

# Formats that read the usual files in another way. Any other has files or a loader of its own.
USUAL_FILES = ("auto", "hf", "safetensors", "fastsafetensors", "instanttensor", "runai_streamer", "npcache")
ENCODERS = re.compile("vis(ual|ion)|audio|projector")  # GPTQ's tools leave these as they are

models: list[torch.nn.Module] = []  # the target, then any draft


def pretend(config: Any, question: Question, trial: Trial) -> None:
    """Every model of the rank goes through the dummy loader, whose work is then ours."""
    try:
        from vllm.model_executor.model_loader import base_loader, dummy_loader, get_model_loader
    except ImportError as error:
        raise guesses.PretenceError("this release loads models in a way that --deep does not know") from error

    asked, process = copy.copy(config.load_config), base_loader.process_weights_after_loading
    get_model_loader(asked)  # it checks its own settings
    config.load_config.load_format, config.load_config.model_loader_extra_config = "dummy", {}

    def load(loader: object, model: torch.nn.Module, model_config: Any) -> None:
        models.append(model)
        trial.weights.setdefault("target", bytes_of(model.parameters()))
        trial.passes("model")
        is_own = model_config.model == config.model_config.model
        is_here = question.has_weights if is_own else any(Path(model_config.model).glob("*.safetensors"))
        if is_here and _load_checkpoint(model, model_config, asked, whole=model is models[0]):
            trial.passes("checkpoint")
        elif model is models[0] and _name(asked.load_format) != "dummy":
            why = f"{_name(asked.load_format)} is not read" if is_here else "it is not on this machine"
            trial.left_out.append(f"the checkpoint: {why}")

    def process_weights(model: torch.nn.Module, model_config: Any, *args: Any) -> None:
        before = len(guesses.made)
        if not (config.lora_config or _is_quantized_on_load(model_config)):
            _pack_one_of_each_kind(model)
        try:
            process(model, model_config, *args)
        except Exception as error:
            # It is the one step that looks at the weights' values.
            invented = any(guess.what == guesses.NO_DATA for guess in guesses.made[before:])
            if not trial.excuses(error, "the packing of the weights for their kernels", doubted=invented):
                raise
        if model is models[0] and _is_quantized_on_load(model_config):
            trial.weights["target"] = bytes_of(model.parameters())

    dummy_loader.DummyModelLoader.load_weights = load
    base_loader.process_weights_after_loading = process_weights
    _assume_usual_gptq_layers()


def _assume_usual_gptq_layers() -> None:
    """vLLM reads from the checkpoint which layers are quantised. Without one, it takes all or none."""
    with suppress(ImportError, AttributeError):
        from vllm.model_executor.layers.quantization.utils import gptq_utils

        listed = gptq_utils.is_layer_gptq_quantized
        gptq_utils.is_layer_gptq_quantized = lambda prefix, quantized_layers, **options: (
            listed(prefix, quantized_layers, **options) if quantized_layers else not ENCODERS.search(prefix)
        )


def _pack_one_of_each_kind(model: torch.nn.Module) -> None:
    """Packing goes through the experts one by one, and a second such layer shows nothing new."""
    seen = set()
    for layer in model.modules():
        if method := getattr(layer, "quant_method", None):
            shapes = tuple((one.shape, one.dtype) for one in layer.parameters(recurse=False))
            if (type(method), shapes) in seen and any(len(shape) > 2 for shape, _ in shapes):
                layer.quant_method = method = copy.copy(method)
                method.process_weights_after_loading = lambda layer: None
            seen.add((type(method), shapes))


def _name(load_format: Any) -> str:
    return str(getattr(load_format, "value", load_format))


def _is_quantized_on_load(model_config: Any) -> bool:
    stored = getattr(model_config.hf_config, "quantization_config", None)
    return bool(model_config.quantization and not stored)


def count_drafts(trial: Trial) -> None:
    """Once they have taken what they share with the target, such as its embeddings."""
    everything = bytes_of(one for model in models for one in model.parameters())
    trial.drafts["draft"] = everything - bytes_of(models[0].parameters())


def _load_checkpoint(model: torch.nn.Module, model_config: Any, load_config: Any, whole: bool) -> bool:
    """`whole` is false for a draft, which may leave weights for the target to give."""
    from vllm.model_executor.model_loader import default_loader

    load_config = copy.copy(load_config)
    if _name(load_config.load_format) in USUAL_FILES:
        load_config.load_format, load_config.model_loader_extra_config = "auto", {}
    elif _name(load_config.load_format) not in ("mistral", "pt"):
        return False
    ledger = checkpoint.Ledger(model)
    for name in [name for name in vars(default_loader) if name.endswith("_weights_iterator")]:
        setattr(default_loader, name, lambda files, *args, **kwargs: ledger.tensors_in(files))
    load_weights, named = model.load_weights, set[str]()

    def load_and_note(*args: Any, **kwargs: Any) -> Any:
        with ledger:
            loaded = load_weights(*args, **kwargs)
        named.update(loaded or ())
        return loaded

    model.load_weights = load_and_note
    default_loader.DefaultModelLoader(load_config).load_weights(model, model_config)
    if whole:
        from vllm.distributed import get_pp_group

        sharers = torch.distributed.get_world_size() // get_pp_group().world_size
        ledger.check(named, sharers, is_deferred=_is_quantized_on_load(model_config))
    return True
