"""Run several jobs on the same ranks, since importing torch costs more than a miniature's pictures.

    many_jobs.py RANKS WORKER FOLDER...

Each folder holds a `job.json`, and gets `events.RANK` and, if the job fails, `error.RANK`. Collectives refuse
tensors that are not contiguous, as HCCL does. A file named `cut` leaves that job's exchange out.
`passes.RANK` has the batch size of each pass that the rank's denoiser really ran.
"""

import contextlib
import importlib
import os
import re
import sys
from pathlib import Path

import torch
from torch.distributed.tensor import DTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

sys.path.insert(0, str(Path(__file__).parents[2] / "launcher" / "workers"))

from job_file import WorkerError, read_job


class StrictCollectives(TorchDispatchMode):
    def __init__(self, cut=False):
        super().__init__()
        self.cut = cut
        self.seen = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if DTensor in types:
            return NotImplemented  # Let it unfold into the plain operators and collectives.
        if "c10d" in func.namespace:
            name = func.overloadpacket.__name__
            self.seen.add(name)
            if not all(leaf.is_contiguous() for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)):
                raise RuntimeError(f"Tensors must be contiguous: {func}")
            if self.cut and name in ("all_to_all_single", "all_reduce"):
                return args[0].clone()
            if self.cut and name == "all_gather_into_tensor" and args[0].dim() == 1:  # Ring's keys, or cfg's.
                return args[0].repeat(args[1])
        return func(*args, **(kwargs or {}))


def note_passes(sizes):
    def note(module, _args, output):
        if re.search(r"\wTransformer.DModel|UNet2DConditionModel", type(module).__name__):
            sizes.append(len(output[0]))

    return torch.nn.modules.module.register_module_forward_hook(note)


def run_in(folder, worker):
    os.chdir(folder)
    rank = os.environ["RANK"]
    strict = StrictCollectives(cut=Path("cut").exists())
    sizes = []
    with Path(f"events.{rank}").open("w") as events, contextlib.redirect_stdout(events), strict:
        try:
            with note_passes(sizes):
                worker.run(read_job("job.json"))
        except WorkerError as error:
            Path(f"error.{rank}").write_text(str(error))
    Path(f"passes.{rank}").write_text(" ".join(map(str, sizes)))
    Path(f"collectives.{rank}").write_text("\n".join(strict.seen))


def run_all(worker, *folders):
    for folder in folders:
        run_in(folder, sys.modules[worker])


if __name__ == "__main__":
    from forked_ranks import on_each_rank

    importlib.import_module(sys.argv[2])
    on_each_rank(run_all)
