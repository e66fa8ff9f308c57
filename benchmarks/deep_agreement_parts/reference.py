"""A second judge that shares no code with --deep: vLLM's parser, its config, and rank 0's model on meta.

It stops there: no packing, adapters, draft or KV cache. A process pretends one device, since vLLM reads the
capability as it is imported. It reads one list of words a line, and forks for each.
"""

import ast
import gc
import importlib.abc
import importlib.machinery
import json
import os
import signal
import sys
import traceback
import types
from functools import partial
from pathlib import Path
from unittest import mock

import torch
import torch.distributed as dist
from torch.distributed import _symmetric_memory

KERNELS = """_C_stable_libtorch _moe_C_stable_libtorch _flashmla_C _flashmla_extension_C
    vllm_flash_attn._vllm_fa2_C vllm_flash_attn._vllm_fa3_C""".split()  # noqa: SIM905
COMPILERS = ("cutlass", "cuda", "quack")  # some layers import them, to compile their kernels later
SINCE = {
    "cutlass_scaled_mm_supports_fp8": 89,
    "cutlass_scaled_mm_supports_block_fp8": 90,
    "cutlass_group_gemm_supported": 90,
    "cutlass_scaled_mm_supports_fp4": 100,
    "mxfp4_experts_quant_supported": 100,
}
PEERS = mock.Mock(multicast_ptr=0, get_buffer=lambda rank, shape, dtype, _: torch.empty(shape, dtype=dtype))
SECONDS = 300
# Imported once, for all the forks.
COMMON = """model_executor.model_loader.utils model_executor.models.deepseek_v2 model_executor.models.qwen3_vl
    model_executor.models.transformers model_executor.layers.quantization.fp8 v1.attention.backends.flash_attn
    v1.attention.backends.triton_attn v1.worker.gpu_worker""".split()  # noqa: SIM905


class Absent(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name, path, target=None):
        is_ours = name.partition(".")[0] in COMPILERS
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_ours else None

    def create_module(self, spec):
        return mock.MagicMock(__path__=[], __spec__=spec, __name__=spec.name, __version__="99.0")

    def exec_module(self, module):
        pass


class CannotTellError(BaseException):
    """vLLM's handlers would report the error behind it as the launch's."""


class Zeros(torch.overrides.TorchFunctionMode):
    """A meta tensor has no values to read, and every device is meta."""

    def __torch_function__(self, function, kinds, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name in ("tolist", "item", "cpu") and args[0].is_meta:
            return function(torch.zeros(args[0].shape, dtype=args[0].dtype, device="cpu"))
        if isinstance(kwargs.get("device"), int) or str(kwargs.get("device")).startswith("cuda"):
            kwargs["device"] = "meta"
        if name == "to":
            args = [args[0], *("meta" if str(one).startswith("cuda") else one for one in args[1:])]
        kwargs.pop("pin_memory", None)
        return function(*args, **kwargs)


def pretend(device):
    major, minor = divmod(round(device["capability"] * 10), 10)
    memory = int(device["gib"] * 2**30)
    for name in KERNELS:
        sys.modules[f"vllm.{name}"] = types.ModuleType(name)
    for name, since in SINCE.items():
        setattr(torch.ops._C, name, lambda capability, since=since: capability >= since)
    with mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""):
        import vllm.triton_utils  # noqa: F401
    from vllm.platforms import cuda, current_platform
    from vllm.utils import import_utils

    class Platform(cuda.NonNvmlCudaPlatform):
        is_cumem_allocator_available = classmethod(lambda _: True)
        device_count = classmethod(lambda _: device["count"])
        get_device_name = classmethod(lambda _, device_id=0: f"NVIDIA {device['name']}")

    properties = types.SimpleNamespace(
        major=major, minor=minor, total_memory=memory, multi_processor_count=128, is_integrated=False
    )
    torch.cuda.get_device_properties = lambda *_, **__: properties
    torch.cuda.get_device_capability = lambda *_, **__: (major, minor)
    torch.cuda.current_device = torch.accelerator.current_device_index = lambda: 0
    torch.cuda.current_stream = mock.MagicMock()
    torch.cuda.Stream = torch.cuda.Event = type("Inert", (), {"__init__": lambda *_, **__: None})
    current_platform.__class__ = Platform
    import_utils.has_deep_gemm = lambda: True
    real = torch._ops._OpNamespace.__getattr__

    def kernel(namespace, name):
        try:
            return real(namespace, name)
        except AttributeError:
            if name.startswith("__") or namespace.name not in ("_C", "_moe_C", "_flashmla_C"):
                raise
            return mock.Mock(side_effect=ImportError(f"the kernel {name} was called"))

    torch.library.register_fake = lambda op, function=None, **_: function or (lambda function: function)
    torch._ops._OpNamespace.__getattr__ = kernel
    from transformers import AutoTokenizer
    from vllm.model_executor.models import registry

    registry._run_in_subprocess = blameless
    # A drawn model has only a config.
    AutoTokenizer.from_pretrained = partial(blameless, AutoTokenizer.from_pretrained)


def blameless(function, /, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except Exception as error:
        raise CannotTellError(repr(error)) from error


def serve_parser():
    from vllm.entrypoints.common.cli_args import make_arg_parser
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    return make_arg_parser(FlexibleArgumentParser())


def configured(args):
    from vllm.engine.arg_utils import AsyncEngineArgs
    from vllm.entrypoints.common import cli_args
    from vllm.usage.usage_lib import UsageContext

    args.model = args.model_tag
    cli_args.validate_parsed_serve_args(args)
    cli_args.validate_api_server_args(args)
    engine_args = AsyncEngineArgs.from_cli_args(args)
    return engine_args.create_engine_config(UsageContext.OPENAI_API_SERVER, headless=args.headless)


def start_groups(parallel):
    from torch.testing._internal.distributed.fake_pg import FakeStore
    from vllm.distributed import parallel_state as state
    from vllm.distributed.device_communicators.shm_broadcast import MessageQueue

    rank = parallel.data_parallel_rank * parallel.world_size
    dist.init_process_group("fake", rank=rank, world_size=parallel.world_size_across_dp, store=FakeStore())
    new_group, coordinator = dist.new_group, state.init_model_parallel_group
    dist.new_group = lambda ranks=None, **_: new_group(ranks, backend="fake")
    state.in_the_same_node_as = lambda group, source_rank=0: [True] * dist.get_world_size(group)
    MessageQueue.create_from_process_group = mock.Mock()
    _symmetric_memory.empty, _symmetric_memory.rendezvous = torch.empty, mock.MagicMock(return_value=PEERS)

    def without_devices(*args, **kwargs):
        group = coordinator(*args, **kwargs | {"use_device_communicator": False})
        group.device_communicator = mock.MagicMock()
        return group

    state.init_model_parallel_group = without_devices
    state.init_distributed_environment(parallel.world_size, 0, "env://", 0, "fake")
    state.ensure_model_parallel_initialized(
        parallel.tensor_parallel_size,
        parallel.pipeline_parallel_size,
        parallel.prefill_context_parallel_size,
        parallel.decode_context_parallel_size,
    )


def built_bytes(config):
    from vllm.config import set_current_vllm_config
    from vllm.model_executor.model_loader.utils import initialize_model
    from vllm.utils.torch_utils import set_default_torch_dtype
    from vllm.v1.worker.workspace import init_workspace_manager

    with set_current_vllm_config(config):
        start_groups(config.parallel_config)
        config.device_config.device = torch.device("meta")
        init_workspace_manager(config.device_config.device, 2)
        with set_default_torch_dtype(config.model_config.dtype), torch.device("meta"), Zeros():
            model = initialize_model(config)
    return sum(one.numel() * one.element_size() for one in model.parameters())


def is_deliberate(error):
    """A raise or an assert of the engine's own, with nothing absent behind it."""
    cause = error
    while cause:
        if isinstance(cause, (ImportError, OSError, AttributeError)) or "No module named" in str(cause):
            return False
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, SystemExit) or type(error).__name__ == "ValidationError":
        return True
    last = traceback.extract_tb(error.__traceback__)[-1]
    if not {"vllm", "transformers", "huggingface_hub"} & set(Path(last.filename).parts):
        return False
    nodes = ast.walk(ast.parse(Path(last.filename).read_text(encoding="utf-8")))
    return any(
        isinstance(node, (ast.Raise, ast.Assert)) and node.lineno <= last.lineno <= node.end_lineno
        for node in nodes
    )


def judge(parser, words):
    step = "parser"
    try:
        args = parser.parse_args(words)
        step = "config"
        config = configured(args)
        step = "model"
        return {"status": "builds", "bytes": built_bytes(config)}
    except (Exception, SystemExit, CannotTellError) as error:
        traceback.print_exc()
        last = traceback.extract_tb(error.__traceback__)[-1]
        return {
            "status": "fails" if is_deliberate(error) else "unknown",
            "step": step,
            "message": f"{type(error).__name__}: {error}"[:600],
            "where": f"{last.filename.rpartition('site-packages/')[2]}:{last.lineno}",
        }


def main():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    gc.disable()
    pretend(json.loads(sys.argv[1]))
    parser = serve_parser()
    for name in COMMON:
        importlib.import_module(f"vllm.{name}")
    sys.meta_path.append(Absent())
    gc.freeze()
    for line in sys.stdin:
        if not (child := os.fork()):
            signal.alarm(SECONDS)
            print(json.dumps(judge(parser, json.loads(line))), file=answers, flush=True)
            os._exit(0)
        if os.waitpid(child, 0)[1]:
            died = {"status": "unknown", "step": "", "message": "its process died", "where": ""}
            print(json.dumps(died), file=answers, flush=True)


if __name__ == "__main__":
    main()
