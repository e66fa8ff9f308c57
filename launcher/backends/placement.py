"""Which rank sits on which device, and the environment that every engine's process shares."""

from itertools import product

from launcher.facts.hardware import VISIBLE_VARIABLE
from launcher.launch import Launch
from launcher.plan import ADDRESS, HEAD, INTERFACE, Rank
from launcher.spec import DEVICE_AXES


def ranks_per_node(launch: Launch) -> int:
    return max(1, launch.devices_needed // launch.spec.platform.nodes)


def device_ids(launch: Launch) -> tuple[str, ...]:
    """The devices that each node uses."""
    count, visible = ranks_per_node(launch), launch.hardware.ids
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


def process_env(launch: Launch, engine_env: dict[str, str]) -> dict[str, str]:
    """Devices and network, then the engine's variables, then the user's, which win."""
    env = {}
    if variable := VISIBLE_VARIABLE.get(launch.platform):
        env[variable] = ",".join(device_ids(launch))
    if launch.spec.platform.nodes > 1:
        interface = launch.spec.cluster.interface or INTERFACE
        env["GLOO_SOCKET_IFNAME"] = interface
        if launch.platform == "cuda":
            env["NCCL_SOCKET_IFNAME"] = interface
        if launch.platform == "npu":
            env |= {"HCCL_SOCKET_IFNAME": interface, "TP_SOCKET_IFNAME": interface, "HCCL_IF_IP": ADDRESS}
    return env | engine_env | launch.spec.env
