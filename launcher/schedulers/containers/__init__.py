"""A plan's processes, each in a container of its image."""

from msgspec.structs import replace

from launcher.core.launch import Launch
from launcher.core.plan import Plan, Process
from launcher.facts.images import image_of


def in_containers(launch: Launch, plan: Plan) -> Plan:
    """Each process's site already names its host."""
    roles = [
        replace(role, processes=tuple(_placed(launch, role.name, one) for one in role.processes))
        for role in plan.roles
    ]
    return replace(plan, roles=tuple(roles))


def _placed(launch: Launch, role: str, process: Process) -> Process:
    if not (image := image_of(launch, role)):
        return process
    from launcher.schedulers.containers.words import contained

    return contained(launch, role, process, image)
