"""Pictures, prompts and heads, for the diffusion models."""

from collections.abc import Iterator

from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.memory.diffusion import traits_of
from launcher.rules.base import Topic, divisors

PATCH_PIXELS = 16
KNOWN_FAMILIES = ("flux", "qwen-image", "sd3")

rule = Topic(topic="diffusion", kind="own")


def _makes_pictures(launch: Launch) -> bool:
    return launch.spec.model.family in KNOWN_FAMILIES and launch.spec.workload == "generate"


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


@rule("image-size", source="diffusers pipelines/{flux,qwenimage,stable_diffusion_3}")
def image_size(launch: Launch) -> Iterator[Report]:
    """One token covers 16 x 16 pixels, so each side must be a multiple of 16.

    Otherwise SD3 refuses after loading, and FLUX and Qwen-Image make a picture of another size.
    """
    sides = dict(zip(("height", "width"), launch.spec.image.sides, strict=True))
    odd = {name: side for name, side in sides.items() if side % PATCH_PIXELS}
    if odd and _makes_pictures(launch):
        report = warning if launch.pasted else error  # xDiT may round the size to a bin of its own
        yield report(
            f"the picture is {sides['width']} x {sides['height']}, not multiples of {PATCH_PIXELS}",
            f"Round to a multiple of {PATCH_PIXELS}.",
            {
                f"image.{name}": max(1, round(side / PATCH_PIXELS)) * PATCH_PIXELS
                for name, side in odd.items()
            },
        )


@rule("dp-prompts")
def dp_prompts(launch: Launch) -> Iterator[Report]:
    """Data parallelism deals the prompts out to replicas. One without a prompt loads the model in vain."""
    dp, count = launch.parallel.dp, len(launch.spec.prompts)
    if _makes_pictures(launch) and not launch.pasted and 0 < count < dp:
        yield warning(
            f"dp {dp} has more replicas than prompts ({count}), so {dp - count} of them would idle",
            f"Give at least {dp} prompts, or lower dp.",
            *({"parallel.dp": n} for n in range(count, 0, -1)[:4]),
        )
