"""Other hardware to try, where no setting passes on the launch's own."""

from collections.abc import Iterator

from launcher.core.findings import Changes
from launcher.core.hardware import Hardware
from launcher.core.launch import Launch
from launcher.facts.devices import device_named

GROWTH = (2, 4, 8, 16, 32)


def described(hardware: Hardware) -> str:
    return (
        f"{f'{hardware.nodes} nodes of ' * (hardware.nodes > 1)}{len(hardware.ids)} x {hardware.device.name}"
    )


def more_devices(launch: Launch) -> Iterator[Changes]:
    """A node is filled before another is added."""
    hardware, variable = launch.hardware, launch.platform.visible_variable
    each = max(len(hardware.ids), 1)
    for total in (each * hardware.nodes * factor for factor in GROWTH if variable):
        full = max(each, hardware.device.usual_count)
        per_node = each if hardware.nodes > 1 else min(total, full)
        nodes = -(-total // per_node)
        changes: Changes = {"platform.devices": per_node} if per_node != each else {}
        if changes and variable in launch.spec.env:
            changes[f"env.{variable}"] = None
        yield changes | ({"platform.nodes": nodes} if nodes != hardware.nodes else {})


def larger_parts(launch: Launch) -> Iterator[Changes]:
    """Changes to another device type with at least as much memory, keeping the device count."""
    device, platform = launch.hardware.device, launch.spec.platform
    corrections = [name for name in ("memory_gib", "capability", "formats") if getattr(platform, name)]
    count = {} if platform.devices else {"platform.devices": max(len(launch.hardware.ids), 1)}
    for name in launch.platform.larger_parts:
        part = device_named(launch.platform.name, name)
        if part and part != device and (part.memory_gib or 0) >= (device.memory_gib or 0):
            yield {"platform.device": name} | count | {f"platform.{key}": None for key in corrections}
