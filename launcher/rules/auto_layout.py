"""`parallel=auto` with nothing to choose from."""

from collections.abc import Iterator

from launcher.findings import Problem, error
from launcher.launch import Launch
from launcher.rules.base import rule


@rule("no-layout-fits", source="the memory estimate and every other rule")
def no_layout_fits(launch: Launch) -> Iterator[Problem]:
    """parallel=auto tried every layout on these devices, and the rules refuse them all.

    The fix names a setting or hardware under which one passes.
    """
    if not (launch.parallel.auto and launch.asked):
        return
    from launcher.layouts.hardware import ways_to_fit

    hardware, memory = launch.hardware, launch.memory
    message = f"no layout passes on {hardware.total} x {hardware.device.name}"
    if memory and memory.budget_gib and memory.total_gib > memory.budget_gib:
        message += (
            f": the leanest, {launch.parallel.label}, needs an estimated {memory.total_gib:.1f} GiB "
            f"on a device, and may use {memory.budget_gib:.1f}"
        )
    ways = list(ways_to_fit(launch, launch.asked))
    where = ", or ".join(words for words, _ in ways)
    fix = f"One passes {where}." if ways else "Mend any other error first; else use a smaller model."
    yield error(message, fix, *(changes for _, changes in ways))
