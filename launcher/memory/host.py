"""The host memory that one node needs, beside what its devices hold."""

from math import ceil

from launcher.core.launch import Launch
from launcher.core.memory import Size


def host_gib(launch: Launch) -> float | None:
    """What to ask a scheduler for, with room to spare. None where too little is known of the model."""
    held = held_on_host(launch)
    if held is None:
        return None
    servers = 1 + len(launch.spec.stages) if launch.backend.server else 0
    return float(ceil(held.likely + (launch.ranks_per_node + servers) * launch.platform.process_gib))


def held_on_host(launch: Launch) -> Size | None:
    """Weights and caches on one node. The least leaves out mapped files, which the kernel can drop."""
    if not launch.platform.has_devices:
        return Size(launch.memory.total_gib, 0) if launch.memory else None
    return launch.backend.host_memory(launch)
