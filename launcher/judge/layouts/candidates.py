"""The layouts worth putting before the rules."""

from collections.abc import Iterator
from typing import Any

from launcher.core.launch import Launch
from launcher.core.spec import DEVICE_AXES, INEXACT_AXES, Parallel
from launcher.recipes.pictures import passes
from launcher.rules.base import divisors

# Up to this many devices on one node, layouts that leave some of them idle are listed too.
SMALL_MACHINE = 16
MOST_DEVICES = 1024
# Past these, an axis gains nothing or no engine runs it well.
HIGHEST_DEGREE = {"cfg": 2, "pcp": 2, "tp": 32, "pp": 16, "pipefusion": 8, "ring": 16}


def sizes(launch: Launch) -> list[int]:
    """Numbers of ranks, largest first. Every node takes the same share."""
    hardware = launch.hardware
    each = max(len(hardware.ids), 1)
    shares = [n for n in range(each, 0, -1) if each % n == 0 or n & (n - 1) == 0]
    return [n * hardware.nodes for n in shares if n * hardware.nodes <= MOST_DEVICES]


def lists_every_size(launch: Launch) -> bool:
    return launch.hardware.nodes == 1 and launch.hardware.total <= SMALL_MACHINE


def candidates(launch: Launch, world: int, asked: Parallel, backend: str | None) -> list[Parallel]:
    """Of `world` ranks. With `parallel=auto`, a degree that the user also set is kept."""
    pinned = asked.used if asked.auto else {}
    idle = {"cfg"} if launch.recipe.output == "image" and passes(launch.spec) == 1 else set()
    unwanted = (set(INEXACT_AXES) | idle) - set(pinned)
    found: dict[Parallel, None] = {}
    for route in launch.recipe.routes:
        if launch.platform.name in route.platforms and backend in (None, route.backend):
            axes = [axis for axis in DEVICE_AXES if axis in route.axes and axis not in unwanted]
            for degrees in _factorings(world, axes):
                if _plausible(launch, degrees):
                    for extra in _reusing_axes(launch, degrees, route.axes):
                        found[Parallel(**degrees, **extra, goal=asked.goal)] = None
    return [layout for layout in found if pinned.items() <= layout.used.items()]


def _factorings(world: int, axes: list[str]) -> Iterator[dict[str, Any]]:
    if not axes:
        yield from [{}] if world == 1 else []
        return
    for degree in divisors(world, 0):
        if degree <= HIGHEST_DEGREE.get(axes[0], world):
            yield from ({axes[0]: degree} | rest for rest in _factorings(world // degree, axes[1:]))


def _plausible(launch: Launch, degrees: dict[str, int]) -> bool:
    """Arithmetic that spares the rules most of their work."""
    tp, pp, dp, pcp, ulysses = (degrees.get(axis, 1) for axis in ("tp", "pp", "dp", "pcp", "ulysses"))
    if launch.diffusion:
        return launch.diffusion.heads % ulysses == 0 and launch.diffusion.heads % tp == 0
    shape = launch.language
    fits = shape is None or ((shape.heads or tp) % tp == 0 and pp <= (shape.layers or pp))
    return fits and (pcp == 1 or pp == dp == 1)


def _reusing_axes(launch: Launch, degrees: dict[str, int], axes: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    shape, tp = launch.language, degrees.get("tp", 1)
    expert_ranks = tp * degrees.get("dp", 1) * degrees.get("pcp", 1)
    switches = (False, True) if "ep" in axes and shape and shape.experts and expert_ranks > 1 else (False,)
    # dcp divides only the copies of the cache that tp makes.
    copies = (
        1 if "dcp" not in axes or not shape else tp if shape.mla else max(1, tp // (shape.kv_heads or tp))
    )
    for ep in switches:
        yield from ({"ep": ep, "dcp": dcp} for dcp in divisors(copies, 0))
