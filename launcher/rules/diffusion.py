"""Prompts and heads, for the diffusion models."""

from collections.abc import Iterator

from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.facts.rows import prompt_count
from launcher.memory.diffusion import traits_of
from launcher.rules.base import Topic, divisors

rule = Topic(topic="diffusion", kind="own")


@rule(
    "ulysses-heads", source="diffusers models/attention_dispatch.py; xfuser core/distributed/runtime_state.py"
)
def ulysses_heads(launch: Launch) -> Iterator[Report]:
    """Ulysses gives each rank whole attention heads, so it must divide the heads that tp leaves.

    Ring attention has no such limit, and the two can be mixed. vLLM-Omni pads the heads when
    --ulysses-mode is advanced_uaa.
    """
    parallel, shape = launch.parallel, launch.diffusion
    if shape is None or parallel.ulysses == 1 or launch.args.get("ulysses-mode") == "advanced_uaa":
        return
    splits_heads = traits_of(launch).tp_splits_heads and shape.heads % parallel.tp == 0
    heads = shape.heads // parallel.tp if splits_heads else shape.heads
    if heads % parallel.ulysses:
        lower = [n for n in divisors(heads, parallel.ulysses) if n < parallel.ulysses]
        mixed: list[Changes] = [
            {"parallel.ulysses": n, "parallel.ring": parallel.ring * parallel.ulysses // n}
            for n in lower
            if parallel.ulysses % n == 0
        ]
        left = f", of which tp {parallel.tp} leaves {heads} on a rank" if heads != shape.heads else ""
        yield error(
            f"Ulysses {parallel.ulysses} does not divide {launch.recipe.title}'s "
            f"{shape.heads} attention heads{left}",
            "Use a degree that divides them; ring can take the rest.",
            *mixed[:1],
            *({"parallel.ulysses": n} for n in lower),
        )


@rule("diffusion-tp-heads")
def diffusion_tp_heads(launch: Launch) -> Iterator[Report]:
    """Tensor parallelism gives each rank whole attention heads, so it must divide them."""
    shape, tp = launch.diffusion, launch.parallel.tp
    if shape and shape.heads % tp and launch.backend.pipeline and launch.backend.pipeline.tp_splits_heads:
        yield error(
            f"tp {tp} does not divide {launch.recipe.title}'s {shape.heads} attention heads",
            "Use a degree that divides them.",
            *({"parallel.tp": n} for n in divisors(shape.heads, tp)),
        )


@rule("dp-prompts")
def dp_prompts(launch: Launch) -> Iterator[Report]:
    """Data parallelism deals the prompts out to replicas. One without a prompt loads the model in vain."""
    spec, dp = launch.spec, launch.parallel.dp
    if dp == 1 or launch.pasted or launch.recipe.output != "image" or spec.workload != "generate":
        return
    if 0 < (count := prompt_count(spec) * spec.image.count) < dp:
        yield warning(
            f"dp {dp} has more replicas than prompts ({count}), so {dp - count} of them would idle",
            f"Give at least {dp} prompts, or lower dp.",
            *({"parallel.dp": n} for n in range(count, 0, -1)[:4]),
        )
