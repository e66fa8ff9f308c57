"""The diffusers worker: `torchrun --nproc-per-node N run_diffusers.py job.json`."""

import pipelines
import reporting
from batch.generation import answer_requests
from job_file import Job
from ranks import join, leave
from speed.speedups import speed_up
from splits.layout import check_layout, split
from weights.loading import load_pipeline, place
from weights.sharding import shard


def run(job: Job) -> None:
    check_layout(job)
    pipelines.check_args(job)
    reporting.phase("joining ranks")
    ranks = join(job)
    reporting.phase("loading weights")
    pipeline = load_pipeline(job)
    ranks.gather(None)  # Splitting talks over new groups, which wait less long for a slow loader.
    make_image = speed_up(pipeline, job)  # First, as step caching replaces `forward`.
    if job.parallel.processes > job.parallel.dp:
        shard(pipeline, job, ranks)
        split(pipeline, job, ranks)
    place(pipeline, job, ranks.device)
    reporting.versions("torch", "torch_npu", "diffusers", "transformers", "cache_dit")
    if job.rehearse or not job.serve:  # A rehearsed server first compares its layout with one process.
        answer_requests(job, ranks, make_image)
    if job.serve:
        from image_server.serve import serve

        serve(pipeline, job, ranks, make_image)


if __name__ == "__main__":
    reporting.run_from_command_line(run)
    leave()
