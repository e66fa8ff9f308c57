"""Apply a job's parallel layout to its pipeline."""

from typing import Any

from job_file import Job, WorkerError
from ranks import Ranks
from torch.distributed.device_mesh import init_device_mesh

# Outermost first, so that the axes which talk most get neighbouring devices.
MESH_AXES = ("dp", "ring", "ulysses", "tp")


def check_layout(job: Job) -> None:
    axes = ("dp",) if job.family == "sd3" else MESH_AXES
    for axis, degree in vars(job.parallel).items():
        if degree > 1 and axis not in axes:
            raise WorkerError(f"the diffusers backend has no {axis} for {job.family}, only {', '.join(axes)}")
    if job.parallel.tp > 1 and job.offload != "none":
        raise WorkerError("weights that tp has split cannot be offloaded: use one or the other")
    if job.parallel.ring * job.parallel.ulysses > 1:
        from splits.diffusers_internals import check_can_split

        check_can_split()


def split(pipeline: Any, job: Job, ranks: Ranks) -> None:
    degrees, transformer = job.parallel, pipeline.transformer
    heads = transformer.config.num_attention_heads
    if heads % (degrees.tp * degrees.ulysses):
        raise WorkerError(
            f"tp {degrees.tp} x Ulysses {degrees.ulysses} does not divide {heads} attention heads"
        )
    shape = tuple(getattr(degrees, axis) for axis in MESH_AXES)
    mesh = init_device_mesh(ranks.device.type, shape, mesh_dim_names=MESH_AXES)
    if degrees.tp > 1:
        from splits.tensor import split_weights

        split_weights(transformer, job.family, mesh["tp"])
    if degrees.ring * degrees.ulysses > 1:
        from splits.diffusers_internals import split_sequence

        split_sequence(transformer, mesh, ranks.device)
