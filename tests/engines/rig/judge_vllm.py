"""Runs the real `vllm serve` up to the point where it would start an engine."""

import types

import judging
import pretend_cuda
from vllm.engine.arg_utils import AsyncEngineArgs
from vllm.entrypoints.cli import serve
from vllm.entrypoints.launchers.launcher import validate_api_server_args
from vllm.model_executor.layers.quantization import QUANTIZATION_METHODS
from vllm.model_executor.models.registry import ModelRegistry
from vllm.platforms.cuda import NonNvmlCudaPlatform
from vllm.reasoning import ReasoningParserManager
from vllm.tool_parsers import ToolParserManager
from vllm.usage.usage_lib import UsageContext
from vllm.utils.argparse_utils import FlexibleArgumentParser


class Platform(pretend_cuda.PretendDevices, NonNvmlCudaPlatform):
    pass


class WouldStartError(Exception):
    """Carries the configuration out of `vllm serve`."""


def stop_server(args):
    validate_api_server_args(args)
    raise WouldStartError(
        AsyncEngineArgs.from_cli_args(args).create_engine_config(UsageContext.OPENAI_API_SERVER)
    )


def stop_headless(*args, **kwargs):
    raise WouldStartError(kwargs.get("vllm_config") or args[0])


def parsers():
    """New for each launch, because vLLM changes its defaults in place."""
    parser = FlexibleArgumentParser()
    return parser, serve.ServeSubcommand().subparser_init(parser.add_subparsers(dest="subparser"))


def judge(request):
    pretend_cuda.use_machine(request)
    words = judging.engine_words(request["argv"], "serve", "vllm.entrypoints.openai.api_server")
    args = parsers()[0].parse_args(["serve", *words])
    if request["parse_only"]:
        return {"args": vars(args)}
    args.model_tag = request["model"] or args.model_tag
    serve.ServeSubcommand().validate(args)
    try:
        serve.ServeSubcommand.cmd(args)
    except WouldStartError as stop:
        return {**pretend_cuda.resolved(stop.args[0]), "headless": args.headless}
    raise AssertionError("vllm serve returned without starting anything")


def facts():
    return {
        "options": judging.describe(parsers()[1]),
        "tool_parsers": ToolParserManager.list_registered(),
        "reasoning_parsers": ReasoningParserManager.list_registered(),
        "quantizations": QUANTIZATION_METHODS,
        "architectures": list(ModelRegistry.get_supported_archs()),
    }


pretend_cuda.become(Platform)
serve.run_server = serve.run_multi_api_server = serve.run_dp_supervisor = stop_server
serve.CoreEngineProcManager = serve.MultiprocExecutor = stop_headless
serve.signal = types.SimpleNamespace(signal=lambda *_: None, SIGTERM=None, SIGINT=None)
judging.answer_requests(judge, facts)
