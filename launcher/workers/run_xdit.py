"""The xDiT worker: `torchrun --nproc-per-node N run_xdit.py job.json`.

It calls the xfuser library, because xDiT's own runner assumes CUDA and refuses a local folder.
"""

import functools
from dataclasses import replace
from typing import Any

import numpy as np
import pipelines
import reporting
import torch
from batch.generation import answer_requests
from calls.outputs import pixels_of
from calls.progress import Progress
from job_file import Job, OnStep, Row, RowError, WorkerError
from ranks import join, leave
from weights.loading import load_pipeline
from weights.offload import place_as_stock

# The job's other arguments go to the pipeline's call.
XFUSER_ARGS = (
    "attention_backend",
    "attn_layer_num_for_pp",
    "num_pipeline_patch",
    "use_torch_compile",
    "warmup_steps",
)
VAE_SWITCHES = ("enable_slicing", "enable_tiling")
# No model that it runs rounds its size to a bin, so this flag of xDiT's example commands changes nothing.
WITHOUT_EFFECT = ("use_resolution_binning",)


def run(job: Job) -> None:
    options = {name: value for name, value in job.args.items() if name in XFUSER_ARGS}
    slicing, tiling = (bool(job.args.get(name)) for name in VAE_SWITCHES)
    taken = (*XFUSER_ARGS, *VAE_SWITCHES, *WITHOUT_EFFECT)
    args = {name: value for name, value in job.args.items() if name not in taken}
    job = replace(job, args=args, vae_tiling=job.vae_tiling or tiling)
    pipelines.check_args(job)
    reporting.phase("joining ranks")
    ranks = join(job)
    xfuser = import_xfuser(job.platform)  # It looks for its device as it is imported.
    wrapper = wrapper_class(xfuser, pipelines.pipeline_class(job))
    reporting.phase("loading weights")
    stock = load_pipeline(job, mapped=False)
    if slicing:
        stock.vae.enable_slicing()
    ranks.gather(None)  # xfuser makes new groups, which wait less long for a slow loader.
    make_image = XditGenerator(xfuser, wrapper, stock, job, options)
    place_as_stock(stock, job, ranks.device)
    reporting.versions("torch", "torch_npu", "diffusers", "transformers", "xfuser")
    try:
        answer_requests(job, ranks, make_image)
    finally:
        xfuser.core.distributed.parallel_state.destroy_model_parallel()


def import_xfuser(platform: str) -> Any:
    try:
        import xfuser
    except (ImportError, NotImplementedError) as error:
        raise WorkerError(f"xfuser does not import: {error}") from error
    if platform == "npu" and torch.version.cuda:
        raise WorkerError("xfuser takes a CUDA build of torch for a CUDA machine: install torch's CPU build")
    return xfuser


def wrapper_class(xfuser: Any, kind: Any) -> Any:
    if wrapper := getattr(xfuser, f"xFuser{kind.__name__}", None):
        return wrapper
    raise WorkerError(f"xfuser cannot split a {kind.__name__}: use backend=diffusers")


class XditGenerator:
    def __init__(self, xfuser: Any, wrapper: Any, stock: Any, job: Job, options: dict[str, Any]) -> None:
        self.job, self.stock = job, stock
        xfuser.core.distributed.init_distributed_environment()
        settings = default_options(xfuser, stock.transformer, job) | options
        config, _inputs = xfuser.xFuserArgs(model=job.model, **settings).create_config()
        self.runtime = config.runtime_config
        self.runtime.dtype = getattr(torch, job.dtype)
        self.exact_steps = self.runtime.warmup_steps
        has_joint_blocks = type(stock.transformer).__name__ == "SD3Transformer2DModel"
        self.pipeline = wrapper(stock, config)
        if has_joint_blocks and job.parallel.tp > 1:
            split_feed_forwards(stock.transformer)
        if has_joint_blocks and job.parallel.pipefusion > 1:
            cache_keys_once()

    def __call__(self, row: Row, on_step: OnStep) -> np.ndarray | None:
        if self.job.rehearse and self.job.parallel.pipefusion > 1:
            # PipeFusion reuses the last step's keys, so it only resembles one process. Prove that it
            # runs, then compare a picture whose every step is exact.
            self.generate_image(row, lambda _step, _steps: None, self.exact_steps)
            return self.generate_image(row, on_step, exact_steps=10**6)
        return self.generate_image(row, on_step, self.exact_steps)

    def generate_image(self, row: Row, on_step: OnStep, exact_steps: int) -> np.ndarray | None:
        self.runtime.warmup_steps = exact_steps  # xfuser lowers it for good after a shorter request.
        if row.media:
            raise RowError("the xDiT backend takes no media: use backend=diffusers")
        _stock, arguments = pipelines.prepare_call(self.stock, self.job, row)
        with Progress(on_step).following(self.stock):
            output = self.pipeline(**arguments)
        return None if output is None else pixels_of(output)


def default_options(xfuser: Any, transformer: Any, job: Job) -> dict[str, Any]:
    degrees = job.parallel
    options: dict[str, Any] = {
        "data_parallel_degree": degrees.dp,
        "tensor_parallel_degree": degrees.tp,
        "ulysses_degree": degrees.ulysses,
        "ring_degree": degrees.ring,
        "pipefusion_parallel_degree": degrees.pipefusion,
        "use_cfg_parallel": degrees.cfg > 1,
    }
    if degrees.pipefusion > 1:
        # xfuser rounds each stage's share up, which can leave the last stage with no block.
        blocks = transformer.config.num_layers + transformer.config.get("num_single_layers", 0)
        shares = np.array_split(range(blocks), degrees.pipefusion)
        options["attn_layer_num_for_pp"] = [len(share) for share in shares]
    old_card = job.platform == "cuda" and torch.cuda.get_device_capability()[0] < 8
    if (
        (old_card or job.dtype == "float32")
        and degrees.ring == 1
        and hasattr(xfuser.xFuserArgs, "attention_backend")
    ):
        options["attention_backend"] = "sdpa"  # xfuser's own choices need 16 bits, and Ampere or later.
    return options


def split_feed_forwards(transformer: Any) -> None:
    """xfuser does this for FLUX. For SD3 it splits nothing, and every tp rank would do all the work."""
    from xfuser.model_executor.layers.feedforward import xFuserFeedForwardWrapper

    for block in transformer.transformer_blocks:
        for name in ("ff", "ff_context"):
            if getattr(block, name) is not None:
                setattr(block, name, xFuserFeedForwardWrapper(getattr(block, name)))


@functools.cache
def cache_keys_once() -> None:
    """Without Ulysses or ring, xfuser 0.7 caches SD3's keys twice, in two shapes, and PipeFusion crashes."""
    from xfuser.core.distributed import get_sequence_parallel_world_size
    from xfuser.model_executor.layers import attention_processor

    attend = attention_processor.USP

    def attend_without_caching(*args: Any, **kwargs: Any) -> Any:
        if get_sequence_parallel_world_size() == 1:
            kwargs.pop("attn_layer", None)
        return attend(*args, **kwargs)

    attention_processor.USP = attend_without_caching


if __name__ == "__main__":
    reporting.run_from_command_line(run)
    leave()
