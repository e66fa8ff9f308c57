"""xDiT: our own worker on the xfuser library, and the `xdit` and torchrun commands that users have."""

from collections.abc import Iterator
from dataclasses import replace

from launcher.backends.shared import workers
from launcher.backends.xdit import scripts
from launcher.backends.xdit.reading import WORKER, read, recognises, spell
from launcher.core.backend import PipelineTraits, terms_in
from launcher.core.findings import Report, note
from launcher.core.launch import Launch
from launcher.core.platforms import PLATFORMS
from launcher.core.shape import DiffusionShape
from launcher.core.spec import RunSpec
from launcher.memory.diffusion import squares_in

PIPEFUSION_FLAGS = ("warmup-steps", "num-pipeline-patch")
FEED_FORWARD = 16  # of a double block's weights, in squares of the width


def packages(spec: RunSpec) -> tuple[str, ...]:
    return ("xfuser", "torch", *PLATFORMS[spec.platform.name].packages)


def feed_forward_share(shape: DiffusionShape) -> float:
    """All that xfuser's tp divides."""
    return (shape.blocks - shape.single_blocks) * FEED_FORWARD / squares_in(shape)


def unused_settings(launch: Launch) -> Iterator[Report]:
    yield from workers.unused_settings(launch)
    flags = [flag for flag in PIPEFUSION_FLAGS if flag in launch.args]
    if flags and launch.parallel.pipefusion == 1:  # only a note, since xDiT's examples always pass them
        yield note(f"engine.args.{flags[0]} has no effect without PipeFusion")


BACKEND = replace(
    workers.worker_backend("xdit", WORKER, packages),
    pipeline=PipelineTraits(
        tp_copies=lambda shape: 1 - feed_forward_share(shape),
        tp_speeds_up=feed_forward_share,
        tp_splits_heads=False,
    ),
    recognises=recognises,
    read=read,
    spell=spell,
    rule_modules=(
        f"{__name__}.rules",
        "launcher.backends.shared.flag_rules",
        "launcher.backends.shared.pipeline_rules",
        "launcher.backends.shared.speed_rules",
    ),
    terms=terms_in(scripts),
    unused_settings=unused_settings,
)
