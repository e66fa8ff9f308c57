"""Which rank sits on which device, and the environment that every engine's process shares."""

import os
from itertools import product
from math import ceil

from launcher.core.launch import Launch
from launcher.core.plan import HEAD, INTERFACE, Rank
from launcher.core.spec import DEVICE_AXES
from launcher.facts.gres import slurm_options


def starts_here(launch: Launch) -> bool:
    """Whether this machine is one that the plan runs on. Otherwise nothing of it may enter the plan."""
    spec = launch.spec
    alone = spec.platform.nodes == 1 or spec.cluster.ray
    return spec.is_local and (alone or spec.cluster.rank is not None)


def device_ids(launch: Launch) -> tuple[str, ...]:
    """The devices that each node uses."""
    count = launch.ranks_per_node
    chosen = starts_here(launch) or launch.platform.visible_variable in launch.spec.env
    visible = launch.hardware.ids if chosen else ()
    return visible[:count] if count <= len(visible) else tuple(map(str, range(count)))


def place_ranks(launch: Launch, order: tuple[str, ...] = DEVICE_AXES) -> tuple[Rank, ...]:
    """Ranks fill node after node. `order` names the axes from the outermost in."""
    parallel, ids = launch.parallel, device_ids(launch)
    axes = [axis for axis in order if getattr(parallel, axis) > 1]
    ranks = []
    for rank, indices in enumerate(product(*(range(getattr(parallel, axis)) for axis in axes))):
        place = dict(zip(axes, indices, strict=True))
        if parallel.dcp > 1:
            place["dcp"] = rank % parallel.dcp
        ranks.append(Rank(rank, rank // len(ids), ids[rank % len(ids)], place))
    return tuple(ranks)


def head_address(launch: Launch) -> str:
    return launch.spec.cluster.head or HEAD


def threads_per_rank(launch: Launch) -> str:
    """For ranks on the CPU. A scheduler gives each one core, unless it is asked for more."""
    ranks = launch.ranks_per_node
    if starts_here(launch):
        return os.environ.get("OMP_NUM_THREADS") or str(max(1, (os.cpu_count() or 1) // ranks))
    asked = str(slurm_options(launch.spec).get("cpus-per-task"))
    return str(max(1, int(asked) // ranks) if asked.isdecimal() else 1)


def process_env(launch: Launch, engine_env: dict[str, str]) -> dict[str, str]:
    """Devices and network, then the engine's variables, then the user's, which win."""
    platform, spec = launch.platform, launch.spec
    env = {platform.visible_variable: ",".join(device_ids(launch))} if platform.has_devices else {}
    # A rank that has loaded its weights waits for the slowest in its first collective.
    waits = {name: seconds_within(spec.timeouts.start, *ends) for name, ends in platform.timeouts.items()}
    env |= platform.env | unless_exported(launch, waits)
    if not platform.has_devices:
        env["OMP_NUM_THREADS"] = threads_per_rank(launch)
    if spec.platform.nodes > 1:
        env |= network_env(launch)
    return env | engine_env | launch.spec.env


def network_env(launch: Launch) -> dict[str, str]:
    network = {"GLOO_SOCKET_IFNAME": INTERFACE} | launch.platform.network_env
    interface = launch.spec.cluster.interface or INTERFACE
    return {name: value.replace(INTERFACE, interface) for name, value in network.items()}


def seconds_within(seconds: float, least: int, most: int) -> int:
    return min(max(ceil(seconds), least), most)


def unless_exported(launch: Launch, seconds: dict[str, int]) -> dict[str, str]:
    """A value that the user exported stands, where the engine inherits it."""
    inherits = launch.spec.inherits_env
    return {name: str(value) for name, value in seconds.items() if not (inherits and os.environ.get(name))}
