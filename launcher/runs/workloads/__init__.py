"""The workloads. A batch job knows only `generate`, which its worker does by itself: see runs/batches/."""

from launcher.runs.run import Run
from launcher.runs.workloads import bench, generate, serve
from launcher.runs.workloads.base import Workload

WORKLOADS: dict[str, Workload] = {"generate": generate.generate, "serve": serve.serve, "bench": bench.bench}


def workload_of(run: Run) -> Workload:
    return WORKLOADS[str(run.spec.workload)]
