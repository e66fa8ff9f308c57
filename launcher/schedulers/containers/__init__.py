"""A plan's processes, each in a container of its image."""

from launcher.core.launch import Launch
from launcher.core.plan import Plan


def in_containers(launch: Launch, plan: Plan) -> Plan:
    """Each process's site already names its host."""
    return plan
