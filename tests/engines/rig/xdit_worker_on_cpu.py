"""Our xDiT worker on gloo. Only device checks, the attention kernel and NCCL's sends are stood in for."""

import importlib

import run_xdit
import torch

torch.cuda.get_device_capability = lambda *_device: (8, 0)  # yunchang asks as it is imported.
importlib.import_module("xfuser_on_cpu")

from xfuser.core.distributed import attention_backend, group_coordinator, parallel_state  # noqa: E402
from xfuser.model_executor.layers import attention_processor, usp  # noqa: E402
from xfuser.model_executor.models.transformers import transformer_flux  # noqa: E402
from yunchang.globals import PROCESS_GROUP  # noqa: E402

for module in (group_coordinator, parallel_state, attention_processor, transformer_flux):
    module.HAS_LONG_CTX_ATTN = True
usp.PROCESS_GROUP = PROCESS_GROUP
group_coordinator.synchronize = lambda: None

# xfuser counts on NCCL's sends, which survive a dropped handle and, when small, wait for no receiver.
sends = []
pipeline_group = group_coordinator.PipelineGroupCoordinator
send_to_next_stage = pipeline_group._pipeline_isend


def send_and_keep(group, tensor):
    sends.append(send_to_next_stage(group, tensor.clone()))
    return sends[-1]


def await_only_receives(operations):
    started = [(one.op, one.op(one.tensor, one.peer, one.group)) for one in operations]
    sends.extend(work for kind, work in started if kind is torch.distributed.isend)
    return [work for kind, work in started if kind is torch.distributed.irecv]


pipeline_group._pipeline_isend = send_and_keep
torch.distributed.batch_isend_irecv = await_only_receives


def attend(query, key, value, **_options):
    return torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(query, key, value)


kernels = attention_backend.ATTENTION_FUNCTION_REGISTRY
kernels[attention_backend.AttentionBackendType.SDPA_FLASH] = attend


def run(job):
    job.args["attention_backend"] = "sdpa_flash"
    run_xdit.run(job)
