"""Step caching, by cache-dit: where the first block's work has barely changed, the others' is reused.

cache-dit's adapters find the blocks, and its DBCache and TaylorSeer run them. Its front door is not used,
since that patches the pipeline's class, tells the passes apart by odd and even calls, and decides with
every rank of the job. Here the state belongs to one row and one pass, and only that pass's ranks decide.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from cache_dit import BlockAdapter, BlockAdapterRegister, DBCacheConfig, TaylorSeerCalibratorConfig
from cache_dit.caching.cache_blocks import UnifiedBlocks
from cache_dit.caching.cache_contexts import CachedContextManager
from job_file import Job, OnStep, Row, WorkerError
from ranks import PATIENCE
from splits.collectives import all_sum
from splits.layout import real_positions, sharing_groups
from splits.token_plans import token_plan
from torch import Tensor
from torch.nn import Module, ModuleList

from speed.ledger import LEDGER

# vLLM-Omni's defaults too. With only the first block always computed, they suit a transformer of any depth.
THRESHOLD, WARMUP_STEPS, MOST_SKIPS_IN_A_ROW = 0.24, 4, 3


class StepCache(CachedContextManager):
    def __init__(self, pipeline: Any, job: Job) -> None:
        super().__init__(name=job.cache)
        self.job = job
        # tp's ranks hold the same numbers, but kernels that were tuned apart may round them apart.
        self.tp_groups = (
            [dist.new_subgroups(job.parallel.tp, timeout=PATIENCE)[0]] if job.parallel.tp > 1 else []
        )
        self.calls = 0  # of a transformer, in the step that is under way
        self.skips = [False]  # for each step so far
        self.token_dim = 1
        adapter = adapter_of(pipeline)
        self.transformer = adapter.transformer[0]  # the one that was called last
        for index in range(len(adapter.transformer)):
            self.attach(adapter, index)

    def attach(self, adapter: Any, index: int) -> None:
        """The cached blocks stand in only during a call, so splitting and loading find the real ones."""
        transformer = adapter.transformer[index]
        cached = {name: ModuleList() for name in adapter.dummy_blocks_names[index]}
        lists = (adapter.blocks_name[index], adapter.blocks[index], adapter.forward_pattern[index])
        for name, blocks, pattern in zip(*lists, strict=True):
            unified = UnifiedBlocks(
                blocks,
                transformer=Module(),  # The real one would contain itself.
                forward_pattern=pattern,
                check_forward_pattern=False,
                cache_prefix=name,
                cache_context=name,
                context_manager=self,
            )
            unified._get_Fn_residual = self.first_residual
            cached[name] = ModuleList([unified])
        real = {name: getattr(transformer, name) for name in cached}

        def before(*_call: Any) -> None:
            self.calls += 1
            self.transformer = transformer
            transformer._modules.update(cached)

        transformer.register_forward_pre_hook(before)
        transformer.register_forward_hook(lambda *_call: transformer._modules.update(real), always_call=True)

    def generate(self, make_image: Callable[[Row, OnStep], Any], row: Row, on_step: OnStep) -> Any:
        def after_step(step: int, steps: int) -> None:
            self.calls = 0
            self.skips.append(False)
            on_step(step, steps)

        self.calls, self.skips = 0, [False]
        try:
            pixels = make_image(row, after_step)
        finally:
            self.clear_contexts()
            self._current_context = None
        LEDGER.skipped_steps = self.count_skips()
        return pixels

    def count_skips(self) -> int:
        """The steps in which any pass reused work, on whichever ranks it ran."""
        everyone = [self.skips] * self.job.parallel.cfg
        if len(everyone) > 1:
            dist.all_gather_object(everyone, self.skips, group=self.transformer.passes.group)
        return sum(map(any, zip(*everyone, strict=True)))

    def set_context(self, blocks: str) -> Any:
        name = f"{blocks} of {id(self.transformer)}, pass {self.calls}"
        if name not in self._cached_context_manager:
            config = DBCacheConfig(
                Fn_compute_blocks=1,
                Bn_compute_blocks=int(last_block_gathers(self.transformer, blocks)),
                residual_diff_threshold=self.job.cache_threshold or THRESHOLD,
                max_warmup_steps=WARMUP_STEPS,
                max_continuous_cached_steps=MOST_SKIPS_IN_A_ROW,
                enable_separate_cfg=False,
            )
            forecast = TaylorSeerCalibratorConfig() if self.job.cache == "taylorseer" else None
            self.new_context(name=name, cache_config=config, calibrator_config=forecast)
        return super().set_context(name)

    def first_residual(self, given: Tensor, returned: Tensor) -> Tensor:
        """What the first block added. Some are given all the tokens, and return this rank's share."""
        for dim, size in enumerate(returned.shape):
            if given.shape[dim] != size:
                self.token_dim, given = dim, self.transformer.shares.take(given, dim)
        return returned - given

    def similarity(self, before: Tensor, now: Tensor, *, threshold: float, **_unused: Any) -> bool:
        """cache-dit's relative L1 distance, over the whole sequence without its padding."""
        if before.shape != now.shape:
            return False
        if threshold >= 1:
            return True
        if (real := real_positions(self.transformer, now.shape[self.token_dim])) is not None:
            before, now = (one.index_select(self.token_dim, real.to(now.device)) for one in (before, now))
        sums = torch.stack([one.abs().sum(dtype=torch.float32) for one in (before - now, before)])
        for group in (*sharing_groups(self.transformer), *self.tp_groups):
            sums = all_sum(sums, group)
        change, size = sums.tolist()
        return bool(change < threshold * size)

    def add_cached_step(self) -> None:
        super().add_cached_step()
        self.skips[-1] = True


def adapter_of(pipeline: Any) -> Any:
    refusal = f"cache-dit cannot cache {type(pipeline).__name__}"
    try:
        adapter = BlockAdapterRegister.get_adapter(pipeline)
    except (AssertionError, AttributeError) as error:
        raise WorkerError(f"{refusal}: {error}. Leave engine.cache out") from error
    if adapter is None:
        raise WorkerError(f"{refusal}: it has no adapter. Leave engine.cache out")
    return BlockAdapter.normalize(adapter)


def last_block_gathers(transformer: Any, blocks: str) -> bool:
    """Then Ulysses and ring need it to run. So it always does, since every layout must give one picture."""
    plan = token_plan(type(transformer))
    return plan is not None and f"{blocks}.-1" in (plan.points or {}) | plan.added
