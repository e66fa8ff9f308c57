"""vllm-ascend as the judge: vLLM's own steps, with the plugin's worker."""

from __future__ import annotations

import traceback
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import Any

from deep import vllm_engine, vllm_npu, vllm_ranks
from deep.blame import Failure, failure_of
from deep.guesses import guess
from deep.meta import OnMeta
from deep.trial import Question, Trial

NO_FORMAT = "the files that say how the checkpoint is quantised are not on this machine"
BARE_ASSERT = "AssertionError: assert "  # blame quotes the line of one that has no message

prepare, control = vllm_engine.prepare, vllm_engine.control


def examine(question: Question, trial: Trial) -> None:
    trial.left_out += vllm_npu.left_out
    if not question.format_is_sure:
        _count_the_format_as_a_guess()
    config = vllm_engine.examine_config(question, trial)
    vllm_ranks.examine(config, question, trial, starts_for(config))
    if trial.failure and question.model_files and trial.failure.message.startswith(BARE_ASSERT):
        # A config that came alone may be abridged, so this counts only if a plain launch gets past it.
        trial.failure = replace(trial.failure, deliberate=False)
    if question.format_is_sure:
        return
    trial.weights, trial.drafts = {}, {}
    trial.left_out.append(f"the size of the weights and their kernels: {NO_FORMAT}")
    if trial.failure:  # of a rank: one of the config was raised
        trial.failure = _doubted(trial.failure, NO_FORMAT)


def starts_for(config: Any) -> tuple[vllm_ranks.Start, ...]:
    return vllm_ranks.by_worker, partial(_without_runner, _patched_worker(config))


def _doubted(failure: Failure, why: str) -> Failure:
    """The plugin's layers depend on what is missing in many ways. vLLM's own checks know nothing of it."""
    is_vllms_check = failure.deliberate and not failure.where.startswith("vllm_ascend")
    return failure if is_vllms_check or failure.doubt else replace(failure, doubt=why)


def _patched_worker(config: Any) -> Any:
    """The worker's class. As it starts it patches vLLM, which would undo a rank's stand-ins."""
    from vllm_ascend.utils import adapt_patch

    kind = resolve_name(config.parallel_config.worker_cls)
    adapt_patch()
    return kind


def _count_the_format_as_a_guess() -> None:
    from vllm.config import ModelConfig, VllmConfig

    def read(config: object, name: str) -> Any:
        if name in ("quantization", "quant_config"):
            guess(NO_FORMAT)
        return object.__getattribute__(config, name)

    ModelConfig.__getattribute__ = VllmConfig.__getattribute__ = read


def _without_runner(kind: Any, config: Any, rank: int, question: Question, trial: Trial) -> None:
    """The plugin's worker still has to start: it swaps in its layers, and makes groups of its own."""
    from vllm.config import set_current_vllm_config
    from vllm.model_executor.model_loader import get_model

    with OnMeta("npu"), set_current_vllm_config(config):
        worker = kind(vllm_config=config, local_rank=0, rank=rank, distributed_init_method="env://")
        worker._init_worker_distributed_environment()
        with suppress(ImportError, TypeError):  # the runner sizes the experts' buffers
            from vllm_ascend.ascend_forward_context import set_mc2_tokens_capacity

            set_mc2_tokens_capacity(config, config.scheduler_config.max_num_seqs, 1)
        try:
            vllm_ranks.attach(get_model(vllm_config=config), config, trial)
        except Exception as error:
            traceback.print_exc()
            trial.failure = _doubted(failure_of(error), "the plugin's model runner did not start")
    trial.left_out.append("the KV cache's set-up, which needs the engine's whole worker")
