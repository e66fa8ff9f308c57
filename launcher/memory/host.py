"""The host memory that one node needs, beside what its devices hold."""

from math import ceil

from launcher.core.launch import Launch
from launcher.core.memory import Size
from launcher.core.seats import loads


def host_gib(launch: Launch) -> float | None:
    """What to ask a scheduler for, with room to spare. None where too little is known of the model."""
    if launch.roles:
        return _on_fullest_node(launch, {name: host_gib(role) for name, role in launch.roles.items()})
    held = held_on_host(launch)
    if held is None:
        return None
    servers = 1 + len(launch.spec.stages) if launch.backend.server and not launch.backend.has_worker else 0
    return float(ceil(held.likely + (launch.ranks_per_node + servers) * launch.platform.process_gib))


def held_on_host(launch: Launch) -> Size | None:
    """Weights and caches on one node. The least leaves out mapped files, which the kernel can drop."""
    if launch.roles:
        sizes = {name: held_on_host(role) for name, role in launch.roles.items()}
        likely = _on_fullest_node(
            launch, {name: size.likely if size else None for name, size in sizes.items()}
        )
        least = _on_fullest_node(launch, {name: size.least if size else 0 for name, size in sizes.items()})
        return None if likely is None else Size(likely, least or 0)
    if not launch.platform.has_devices:
        return Size(launch.memory.total_gib, 0) if launch.memory else None
    return launch.backend.host_memory(launch)


def _on_fullest_node(launch: Launch, by_role: dict[str, float | None]) -> float | None:
    known = {name: gib for name, gib in by_role.items() if gib is not None}
    return max(loads(launch.seats, known).values()) if len(known) == len(by_role) else None
