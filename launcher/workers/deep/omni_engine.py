"""vLLM-Omni as the judge: its own command line up to the stages' configs, and then rank 0 of each stage."""

from __future__ import annotations

import json
import runpy
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from deep import accelerator, ascend_engine, omni_diffusion, sealed, vllm_engine, vllm_ranks, vllm_tokenizer
from deep.blame import forget_logged, watch_the_log
from deep.guesses import PretenceError
from deep.omni_controls import SMALL_PIPELINE, SMALL_STAGED_MODEL
from deep.trial import Question, Trial, in_fork

INDEX = "model_index.json"


class PlannedError(Exception):
    """Carries the stages' plans out of the server, whose thread hands on only ordinary errors."""

    def __str__(self) -> str:
        return "the stages are planned"


def prepare(question: Question) -> None:
    vllm_engine.prepare(question)
    with suppress(ImportError):  # early releases have no platforms of their own
        from vllm_omni.platforms import current_omni_platform

        if (found := current_omni_platform.device_type) != question.device["platform"]:
            raise PretenceError(f"vLLM-Omni takes the device for {found or 'none'}")
    with suppress(ImportError):
        import_module("vllm_omni.entrypoints.cli.serve")
    # It would fetch the whole repository, and wait for other servers to let go of their devices.
    _replace("omni_snapshot_download", lambda model: model)
    _replace("acquire_device_locks", sealed.refusing("a device of its own"))


def _replace(name: str, function: object) -> None:
    for module in [one for key, one in sys.modules.items() if key.startswith("vllm_omni")]:
        if name in vars(module):
            setattr(module, name, function)


def examine(question: Question, trial: Trial) -> None:
    accelerator.become(question.device)
    watch_the_log()
    if not _is_pipeline(question):
        vllm_tokenizer.do_without_one()
    runtime, plans = _planned(question, trial)
    from vllm_omni.engine.stage_init_utils import stage_runtime_env

    stages = []
    for replica in (plan.replicas[0] for plan in plans if plan.replicas[0].launch_mode == "local"):
        environment = partial(stage_runtime_env, replica.metadata.stage_id, replica.metadata.runtime_cfg)
        with environment():
            config = replica.stage_vllm_config or omni_diffusion.configured(runtime, replica)
        start = _language_stage if replica.stage_vllm_config else omni_diffusion.examine
        stages.append((replica.metadata.stage_id, environment, partial(start, config, question)))
    trial.passes("config")
    reached = []
    for stage_id, environment, start in stages:
        with environment():
            reached.append(one := in_fork(start))
        trial.weights |= {f"stage {stage_id} {rank}": size for rank, size in one.weights.items()}
        trial.drafts |= {f"stage {stage_id} {rank}": size for rank, size in one.drafts.items()}
        trial.parts = one.parts if len(stages) == 1 else {}
        trial.left_out = list(dict.fromkeys(trial.left_out + one.left_out))
        if one.failure:
            named = f"stage {stage_id}: " * (len(plans) > 1)
            trial.failure = replace(one.failure, message=named + one.failure.message)
            trial.passes(*one.passed)
            return
    trial.passes(*(step for step in reached[0].passed if all(step in one.passed for one in reached)))


def _language_stage(config: Any, question: Question, trial: Trial) -> None:
    vllm_tokenizer.examine(config, trial)
    # Ascend's layers are swapped in by its worker, so a model that is built alone would be another.
    starts = ascend_engine.starts_for(config) if question.device["platform"] == "npu" else ()
    vllm_ranks.examine(config, question, trial, starts)


def _is_pipeline(question: Question) -> bool:
    return INDEX in question.model_files or Path(question.model, INDEX).is_file()


def control(question: Question) -> Question:
    words = [question.words[0], "serve", question.model, "--omni"]
    small = SMALL_PIPELINE if _is_pipeline(question) else SMALL_STAGED_MODEL
    files = {name: json.dumps(config) for name, config in small.items()}
    device = question.device | {"count": max(question.device["count"], 4)}  # for the bundled layout
    return replace(question, words=words, model_files=files, has_weights=False, env={}, device=device)


def _planned(question: Question, trial: Trial) -> tuple[Any, list[Any]]:
    """Run the module of `python -m MODULE ARGUMENTS`, and stop it once it has a plan for each stage.

    A release that plans in another place runs on until it needs a process or a device.
    """
    with suppress(ImportError, AttributeError):
        from vllm_omni.engine.stage_runtime import StageRuntime

        prepare_plans = StageRuntime._prepare_stage_plans

        def plan_and_stop(runtime: Any) -> NoReturn:
            raise PlannedError(runtime, prepare_plans(runtime))

        StageRuntime._prepare_stage_plans = plan_and_stop
    made = _watch_configs()
    vllm_engine.watch_parser(trial)
    if not question.format_is_sure:
        _stop_after_the_parser()
    sys.argv = list(question.words)
    try:
        runpy.run_module(question.words[0], run_name="__main__", alter_sys=True)
        error: BaseException = PretenceError("the command ended without starting a stage")
    except Exception as raised:
        error = _unwrapped(raised)
    if isinstance(error, PlannedError):
        forget_logged(error)
        return error.args
    if made and isinstance(error, PretenceError):
        trial.passes("config")
    raise error


def _stop_after_the_parser() -> None:
    from vllm_omni.entrypoints.cli.serve import OmniServeCommand

    OmniServeCommand.validate = sealed.refusing("the model's own config files, which are not on this machine")


def _unwrapped(error: BaseException) -> BaseException:
    """The server repeats what its thread raised, in an error of its own."""
    cause = error.__cause__
    return cause if type(error) is RuntimeError and cause and str(error).endswith(str(cause)) else error


def _watch_configs() -> list[object]:
    """The list gets an entry for each stage's config that is accepted."""
    from vllm.engine.arg_utils import EngineArgs
    from vllm_omni.diffusion.data import OmniDiffusionConfig

    made: list[object] = []

    def watch(owner: type, name: str) -> None:
        make = getattr(owner, name)

        def make_and_note(*args: Any, **kwargs: Any) -> Any:
            made.append(make(*args, **kwargs))
            return made[-1]

        setattr(owner, name, make_and_note)

    watch(EngineArgs, "create_engine_config")
    watch(OmniDiffusionConfig, "__post_init__")
    return made
