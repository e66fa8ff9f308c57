"""vLLM as the judge: its own command line up to the config, and then a rank of each pipeline stage."""

from __future__ import annotations

import argparse
import json
import runpy
import sys
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import Any, NoReturn

from deep import accelerator, groups, vllm_ranks, vllm_tokenizer
from deep.blame import RefusedError, watch_the_log
from deep.guesses import PretenceError
from deep.trial import Question, Trial

# Most of the time of a check goes into these. A release need not have them all.
HEAVY_MODULES = ("vllm.entrypoints.cli.serve", "vllm.entrypoints.openai.api_server", "vllm.v1.engine.core")
SMALL_MODEL = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "torch_dtype": "float16",
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
    "vocab_size": 1024,
}


class Configured(BaseException):
    """Carries the config out of the server, past its handlers."""


def prepare(question: Question) -> None:
    accelerator.become(question.device)
    groups.pretend()
    import_module(f"deep.vllm_{question.device['platform']}").pretend()
    from vllm.engine.arg_utils import AsyncEngineArgs, FlexibleArgumentParser
    from vllm.model_executor.models import registry
    from vllm.platforms import current_platform

    if current_platform.device_type != question.device["platform"]:
        raise PretenceError(
            f"this build of vLLM takes the device for {current_platform.device_type or 'none'}"
        )
    # It inspects each architecture in a new process, which would have no pretended device.
    registry._run_in_subprocess = lambda inspect: inspect()
    for name in HEAVY_MODULES:
        with suppress(ImportError):
            import_module(name)
    AsyncEngineArgs.add_cli_args(
        FlexibleArgumentParser()
    )  # it reads the configs' source, and keeps the result


def examine(question: Question, trial: Trial) -> None:
    vllm_ranks.examine(examine_config(question, trial), question, trial)


def examine_config(question: Question, trial: Trial) -> Any:
    accelerator.become(question.device)
    watch_the_log()
    vllm_tokenizer.do_without_one()
    config = configured(question.words, trial)
    trial.passes("config")
    vllm_tokenizer.examine(config, trial)
    return config


def control(question: Question) -> Question:
    words = question.plain_words[: question.plain_words.index(question.model) + 1]
    files = {"config.json": json.dumps(SMALL_MODEL)}
    return replace(question, words=words, plain_words=words, model_files=files, has_weights=False, env={})


def configured(words: list[str], trial: Trial) -> Any:
    """Run the module of `python -m MODULE ARGUMENTS`, and stop it once it has its config."""
    from vllm.engine.arg_utils import EngineArgs

    create = EngineArgs.create_engine_config

    def create_and_stop(*args: Any, **kwargs: Any) -> NoReturn:
        EngineArgs.create_engine_config = create
        raise Configured(create(*args, **kwargs))

    EngineArgs.create_engine_config = create_and_stop
    if client := sys.modules.get("vllm.engine.multiprocessing.client"):
        # Early releases would first make the config in another process.
        client.MQLLMEngineClient.is_unsupported_config = lambda *args: True
    watch_parser(trial)
    sys.argv = list(words)
    try:
        runpy.run_module(words[0], run_name="__main__", alter_sys=True)
    except Configured as stop:
        return stop.args[0]
    raise PretenceError("the command ended without starting an engine")


def watch_parser(trial: Trial) -> None:
    parse = argparse.ArgumentParser.parse_args

    def parse_and_note(*args: Any, **kwargs: Any) -> Any:
        parsed = parse(*args, **kwargs)
        trial.passes("parser")
        return parsed

    def refuse(parser: object, message: str) -> NoReturn:
        raise RefusedError(message, "the argument parser")

    argparse.ArgumentParser.parse_args = parse_and_note  # type: ignore[method-assign]
    argparse.ArgumentParser.error = refuse  # type: ignore[assignment]
