"""vLLM's process groups and communicators, for a rank that has no peers."""

from __future__ import annotations

import inspect
import re
import sys
from contextlib import suppress
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import torch.distributed as dist

from deep import accelerator
from deep.blame import failure_of
from deep.guesses import PretenceError

COMMUNICATORS = "vllm.distributed.device_communicators"
# The modules with helpers that open NCCL or map a peer's memory. Each can be turned off.
HELPERS = re.compile(r"all_reduce$|^pynccl$|^symm_mem$")


def pretend(config: Any) -> None:
    pretend_communicators()
    _as_first_replica(config)


def pretend_communicators() -> None:
    from vllm.distributed import parallel_state
    from vllm.distributed.device_communicators.shm_broadcast import MessageQueue

    def on_one_node(group: Any, source_rank: int = 0) -> list[bool]:
        ranks, per_node = dist.get_process_group_ranks(group), accelerator.fact("count")
        return [rank // per_node == ranks[source_rank] // per_node for rank in ranks]

    real = parallel_state.in_the_same_node_as
    for name, module in list(sys.modules.items()):
        if name.startswith("vllm") and vars(module).get("in_the_same_node_as") is real:
            vars(module).update(in_the_same_node_as=on_one_node)
    MessageQueue.create_from_process_group = lambda *args, **kwargs: None
    for found in iter_modules(import_module(COMMUNICATORS).__path__):
        if HELPERS.search(found.name):
            with suppress(ImportError):
                _turn_off(import_module(f"{COMMUNICATORS}.{found.name}"))


def _turn_off(module: Any) -> None:
    def start_disabled(self: Any, *args: object, **kwargs: object) -> None:
        vars(self).update(disabled=True, available=False)

    for helper in vars(module).values():
        is_own = inspect.isclass(helper) and helper.__module__ == module.__name__
        if is_own and re.search("(?i)(allreduce|communicator)$", helper.__name__):
            helper.__init__ = start_disabled


def _as_first_replica(config: Any) -> None:
    """As EngineCoreProc.run_engine_core does: the replicas of a dense model are independent."""
    parallel = config.parallel_config
    parallel.data_parallel_rank = parallel.data_parallel_rank_local = parallel.data_parallel_index = 0
    is_dense = not getattr(config.model_config, "is_moe", True)
    if is_dense and hasattr(parallel, "reconfigure_for_independent_dp_rank"):
        parallel.reconfigure_for_independent_dp_rank()
    elif is_dense:
        parallel.data_parallel_size = parallel.data_parallel_size_local = 1


def join(config: Any, rank: int) -> None:
    """Without the worker, whose set-up the groups may count on. So a crash here is no refusal."""
    try:
        _join(config, rank)
    except Exception as error:
        if failure_of(error).deliberate:
            raise
        raise PretenceError("the process groups need the engine's whole worker") from error


def _join(config: Any, rank: int) -> None:
    from vllm.distributed import ensure_model_parallel_initialized, init_distributed_environment

    parallel = config.parallel_config
    init_distributed_environment(parallel.world_size, rank, "env://", 0, "gloo")
    # Its parameters are the sizes of the axes, of which each release has more.
    axes = [
        name for name in inspect.signature(ensure_model_parallel_initialized).parameters if "size" in name
    ]
    ensure_model_parallel_initialized(
        **{name: getattr(parallel, name.replace("_model", "")) for name in axes}
    )
