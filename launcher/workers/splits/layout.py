"""Apply a job's parallel layout to its pipeline."""

import functools
from typing import Any

import torch
import torch.distributed as dist
from job_file import Degrees, Job, WorkerError
from pipelines import denoisers
from ranks import Ranks
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh

from splits.shares import IMAGE

# Outermost first, so that the axes which talk most get neighbouring devices.
MESH_AXES = ("dp", "cfg", "ring", "ulysses", "tp")
SUPPORTED_RELEASE = "0.43."  # the plans name its modules and arguments


def check_layout(job: Job) -> None:
    for axis, degree in vars(job.parallel).items():
        if degree > 1 and axis not in MESH_AXES:
            raise WorkerError(f"the diffusers backend has no {axis}, only {', '.join(MESH_AXES)}")
    if job.parallel.cfg > 2:
        raise WorkerError(f"cfg is {job.parallel.cfg}, but a step has only two passes to share")
    if job.parallel.ring * job.parallel.ulysses > 1:
        from diffusers import __version__ as release

        if not release.startswith(SUPPORTED_RELEASE):
            raise WorkerError(f"Ulysses and ring need diffusers {SUPPORTED_RELEASE}x, not {release}")
        from splits.kernels import check_kernel

        check_kernel()


def mesh_of(job: Job, ranks: Ranks) -> DeviceMesh:
    """The job's process groups, by axis. Every rank must make the first call."""
    return _mesh(job.parallel, ranks.device.type, dist.group.WORLD)


@functools.cache
def _mesh(degrees: Degrees, device_type: str, _world: object) -> DeviceMesh:
    shape = tuple(getattr(degrees, axis) for axis in MESH_AXES)
    return init_device_mesh(device_type, shape, mesh_dim_names=MESH_AXES)


def split(pipeline: Any, job: Job, ranks: Ranks) -> None:
    degrees, mesh = job.parallel, mesh_of(job, ranks)
    models = list(denoisers(pipeline).values())
    if not models:
        raise WorkerError(f"{type(pipeline).__name__} has no transformer or UNet to split: use dp")
    for model in models:
        heads = model.config.get("num_attention_heads") or model.config.get("n_heads")
        if isinstance(heads, int) and heads % (degrees.tp * degrees.ulysses):
            raise WorkerError(
                f"tp {degrees.tp} x Ulysses {degrees.ulysses} does not divide {heads} attention heads"
            )
        if degrees.tp > 1 and not hasattr(model, "cuts"):  # The loader may have read only this rank's share.
            from splits.tensor import split_weights

            split_weights(model, mesh["tp"])
        if degrees.ring * degrees.ulysses > 1:
            from splits.sequence import split_sequence

            split_sequence(model, mesh)
    if degrees.cfg > 1:
        from splits.guidance import check_guider, split_passes

        check_guider(getattr(pipeline, "guider", None))
        split_passes(models, mesh.get_group("cfg"))


def sharing_groups(model: Any) -> list[dist.ProcessGroup]:
    """Those over which the activations of the pass under way are divided. tp's ranks hold equal ones."""
    groups = [model.shares.ulysses, model.shares.ring] if hasattr(model, "shares") else []
    if hasattr(model, "passes") and model.passes.halving:
        groups.append(model.passes.group)
    return [group for group in groups if group.size() > 1]


def share_of(model: Any, tokens: Tensor) -> Tensor:
    """This rank's share of a whole stream of (batch, tokens, width), with its padding."""
    return model.shares.take(tokens, 1) if hasattr(model, "shares") else tokens


def real_positions(model: Any, length: int) -> Tensor | None:
    """Which of the `length` tokens that a block holds in this pass are not padding. None if all are real.

    They are this rank's share of the image, or its shares of the text and the image joined.
    """
    shares = getattr(model, "shares", None)
    if shares is None or not shares.apart:
        return None
    streams = shares.joined if length == shares.held else [shares.lengths[IMAGE]]
    if all(one % shares.ranks == 0 for one in streams):
        return None
    real = [torch.arange(shares.share_of(one)) < shares.own_among(one, one) for one in streams]
    return torch.cat(real).nonzero().flatten()
