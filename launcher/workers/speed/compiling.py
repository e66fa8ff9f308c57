"""torch.compile for the blocks that a denoiser repeats: one compilation serves them all."""

import functools
import time
from typing import Any

import torch
import torch._dynamo
from job_file import WorkerError

from speed.ledger import LEDGER

# Each class of block, size and pass may need a graph. Past the limit, torch silently stops compiling.
MOST_GRAPHS = 64


def compile_blocks(denoiser: Any) -> None:
    """Nothing is compiled before the first step. Hooks that a block gets later stay outside its graph."""
    blocks = repeated_blocks(denoiser)
    if not blocks:
        raise WorkerError(f"{type(denoiser).__name__} repeats no block to compile: leave engine.compile out")
    watch_the_compiler()
    for block in blocks:
        block.forward = torch.compile(block.forward)


def repeated_blocks(denoiser: Any) -> list[Any]:
    """Those that the class names, or else the members of its own lists."""
    names = getattr(denoiser, "_repeated_blocks", None) or ()
    lists = [child for child in denoiser.children() if isinstance(child, torch.nn.ModuleList)]
    named = [module for module in denoiser.modules() if type(module).__name__ in names]
    return named or [block for blocks in lists for block in blocks]


@functools.cache
def watch_the_compiler() -> None:
    torch._dynamo.config.recompile_limit = MOST_GRAPHS
    starts: list[float] = []

    @torch._dynamo.on_compile_start
    def started(_graph: Any) -> None:
        starts.append(time.perf_counter())
        print("engine.compile: compiling a graph", flush=True)  # The launcher takes silence for a hang.

    @torch._dynamo.on_compile_end
    def ended(_graph: Any) -> None:
        LEDGER.compile_seconds += time.perf_counter() - starts.pop()
