"""`parallel=auto` with nothing to choose from."""

from collections.abc import Iterator

from launcher.core.findings import Changes, Report, error
from launcher.core.launch import Launch
from launcher.memory.diffusion import traits_of
from launcher.rules.base import Topic

rule = Topic(topic="layouts", kind="own")


@rule("no-layout-fits", source="the memory estimate and every other rule")
def no_layout_fits(launch: Launch) -> Iterator[Report]:
    """parallel=auto tried every exact layout on these devices, and the rules refuse them all.

    The fix names a setting or hardware under which one passes.
    """
    if not launch.parallel.auto:
        return
    hardware, memory = launch.hardware, launch.memory
    message = f"no layout passes on {hardware.total} x {hardware.device.name}"
    if memory and memory.budget_gib and memory.total_gib > memory.budget_gib:
        message += (
            f": the leanest, {launch.parallel.label}, needs an estimated {memory.total_gib:.1f} GiB "
            f"on a device, and may use {memory.budget_gib:.1f}"
        )
    if launch.diffusion and not hardware.device.shared:
        modes: list[Changes] = [{"engine.offload": mode} for mode in traits_of(launch).offloads]
        yield error(message, "Offload idle weights to the host.", *modes)
    elif memory and (
        options := [one for demand in memory.demands for one in launch.backend.smaller_cache(launch, demand)]
    ):
        yield error(message, "Shorten the context, or give the engine more of each device.", *options)
    else:
        yield error(message, "Use more or larger devices, or a smaller model.")
