"""Runs xfuser's real parsers and validation, in one process that pretends to be one of many."""

import os
from pathlib import Path

import judging
import torch.distributed
import xfuser_on_cpu  # noqa: F401
from xfuser import cli, xFuserArgs
from xfuser.config import FlexibleArgumentParser
from xfuser.runner import xFuserModelRunner


def parser(runner):
    return (xFuserArgs.add_runner_args if runner else xFuserArgs.add_cli_args)(FlexibleArgumentParser())


def judge(request):
    words, processes = request["argv"], request["processes"]
    runner = Path(words[0]).name == "xdit"
    if runner:
        torchrun, words = cli.extract_torchrun_args(words[1:])
        processes = int(torchrun["--nproc_per_node"] or cli.get_nproc_from_args(words))
        processes *= int(torchrun["--nnodes"])
    args = parser(runner).parse_args(words)
    if request["parse_only"]:
        return {"args": vars(args)}
    os.environ["WORLD_SIZE"] = str(processes)
    torch.distributed.get_world_size = lambda group=None: processes
    if runner:
        model_runner = xFuserModelRunner(vars(args))
        model_runner.model._validate_args(model_runner.preprocess_args(vars(args)))
    settings = model_runner.config if runner else xFuserArgs.from_cli_args(args)
    parallel = settings.create_config()[0].parallel_config
    return {
        "processes": processes,
        "dp": parallel.dp_degree,
        "cfg": parallel.cfg_degree,
        "ulysses": parallel.ulysses_degree,
        "ring": parallel.ring_degree,
        "tp": parallel.tp_degree,
        "pipefusion": parallel.pp_degree,
        "args": vars(args),
    }


torch.distributed.is_initialized = lambda: True
torch.distributed.get_rank = lambda group=None: 0
judging.answer_requests(
    judge,
    lambda: {"options": judging.describe(parser(False)), "runner_options": judging.describe(parser(True))},
)
