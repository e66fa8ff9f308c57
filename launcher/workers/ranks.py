"""This process's place among the others: its device, its replica, and how they talk."""

import importlib
import os
import resource
import sys
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from job_file import Job, WorkerError

T = TypeVar("T")

COLLECTIVES = {"cuda": "nccl", "npu": "hccl", "cpu": "gloo"}
# A rank may wait through another's download, or through a whole picture on a CPU.
PATIENCE = timedelta(hours=12)


@dataclass(frozen=True)
class Ranks:
    rank: int
    count: int
    replicas: int
    device: torch.device

    @property
    def replica(self) -> int:
        return self.rank // (self.count // self.replicas)

    @property
    def leads_replica(self) -> bool:
        return self.rank % (self.count // self.replicas) == 0

    @property
    def ends_replica(self) -> bool:
        return (self.rank + 1) % (self.count // self.replicas) == 0

    def gather(self, value: T) -> list[T]:
        """Every rank's value, in rank order. All ranks must call it, so it is a barrier too."""
        values: list[Any] = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value)
        return values

    def synchronize(self) -> None:
        torch.get_device_module(self.device).synchronize()

    def take_peak_memory_gib(self) -> float:
        """The device's peak since the last call; on a CPU, the process's peak since it started."""
        if self.device.type == "cpu":
            unit = 1 if sys.platform == "darwin" else 1024
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30
        devices = torch.get_device_module(self.device)
        peak = devices.max_memory_allocated()
        devices.reset_peak_memory_stats()
        return peak / 2**30


def join(job: Job) -> Ranks:
    count = int(os.environ.get("WORLD_SIZE", "1"))
    if count != job.parallel.processes:
        product = " x ".join(f"{axis} {degree}" for axis, degree in vars(job.parallel).items())
        raise WorkerError(f"{count} processes were started, but {product} needs {job.parallel.processes}")
    ranks = Ranks(int(os.environ.get("RANK", "0")), count, job.parallel.dp, claim_device(job.platform))
    if count > 1 and not dist.is_initialized():
        dist.init_process_group(COLLECTIVES[job.platform], timeout=PATIENCE)
    # Connect now: a broken link shows before the weights load, and HCCL waits only two minutes to connect.
    ranks.gather(None)
    return ranks


def leave() -> None:
    """The last thing that a rank does."""
    if not dist.is_initialized():
        return
    if dist.get_backend() == "gloo":
        # Its threads can abort the interpreter's teardown, and fail a run whose work is done.
        dist.barrier()
        sys.stdout.flush()
        os._exit(0)
    dist.destroy_process_group()


def claim_device(platform: str) -> torch.device:
    if platform == "cpu":
        return torch.device("cpu")
    if platform == "npu":
        try:
            importlib.import_module("torch_npu")
        except ImportError as error:
            raise WorkerError(f"torch_npu does not import ({error}): install it and set up CANN") from error
    devices = torch.get_device_module(platform)
    index = int(os.environ.get("LOCAL_RANK", "0"))
    if index >= devices.device_count():
        raise WorkerError(
            f"local rank {index} has no device: torch {torch.__version__} sees "
            f"{devices.device_count()} {platform} devices"
        )
    devices.set_device(index)
    return torch.device(platform, index)
