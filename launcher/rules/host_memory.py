"""Whether this machine's own memory holds what the launch keeps beside the devices."""

from collections.abc import Iterator
from math import inf

from launcher.core.findings import Report, error, note, warning
from launcher.core.launch import Launch
from launcher.facts import host
from launcher.memory.diffusion import traits_of
from launcher.memory.host import held_on_host
from launcher.rules.base import Topic
from launcher.rules.ssh import hosts_answer

rule = Topic(topic="memory", kind="own")


@rule("memory-host", whole=True, platforms=("cuda", "npu"), source="launcher/memory/host.py")
def memory_host(launch: Launch) -> Iterator[Report]:
    """Weights pass through the host's memory as they load, and offloaded ones stay there.

    The limit is the installed memory, or that of the container or Slurm job. Past it the kernel kills a
    rank, without a message. Weights that are only mapped from their files can be dropped and read again,
    so only private copies refuse a launch. Under scheduler=ssh, a real run is checked against its smallest
    host, and only warned. Any other launch for another machine is not checked.
    """

    spec = launch.spec
    here = spec.is_local and (launch.mode == "run" or launch.hardware.detected)
    if not (here or hosts_answer(launch)) or launch.hardware.absent or spec.parallel.auto or spec.cluster.ray:
        return
    held, ranks = held_on_host(launch), launch.ranks_per_node
    limit, machine = (host.memory_limit_gib(), "this machine") if here else _smallest_host(launch)
    if held is None or held.likely <= limit:
        return
    certain = here and held.least > limit + host.swap_gib() and not (launch.pasted or launch.model.guessed)
    who = f"{ranks} ranks keep" if ranks > 1 else "the launch keeps"
    size = f"at least {held.least:.1f}" if certain else f"up to {held.likely:.1f}"
    # A lone diffusion rank, or ranks that share the files, hold no weight for long.
    lightly = ranks == 1 or traits_of(launch).maps_weights
    passing = lightly and spec.engine.offload == "none" and launch.backend.has_worker
    yield (error if certain else note if passing else warning)(
        f"{who} {size} GiB in the host's memory, and {machine} allows {limit:.1f} GiB",
        "Use fewer ranks on a node or less offloading, or give the machine or its container more memory.",
    )


def _smallest_host(launch: Launch) -> tuple[float, str]:
    from launcher.facts.hosts import machines

    return min((machine.memory_gib or inf, machine.name) for machine in machines(launch.spec))
