"""A launch in a container, as its machine sees it: the address that it answers on, and its devices."""

import re

from launcher.core.command import UNKNOWN, Command, Container, is_loopback
from launcher.core.platforms import PLATFORMS

# [ADDRESS:][PORTS:]PORTS[/tcp], where the last are the container's.
PUBLISHED = re.compile(
    r"(?:(?:\[([\da-fA-F:]+)\]|([\d.]*)):)??(?:(?:(\d{1,5})(?:-\d{1,5})?)?:)?(\d{1,5})(?:-(\d{1,5}))?(?:/tcp)?",
    re.ASCII,
)


def published_at(container: Container, host: str, port: int) -> list[tuple[str, int | None]]:
    """The machine's addresses that lead to a server inside. A port is None where Docker picks it."""
    addresses: list[tuple[str, int | None]] = []
    for found in filter(None, map(PUBLISHED.fullmatch, container.published)):
        offset = port - int(found[4])
        if 0 <= offset <= int(found[5] or found[4]) - int(found[4]):
            outside = int(found[3]) + offset if found[3] and int(found[3]) else None
            addresses.append((found[1] or found[2] or "0.0.0.0", outside if (outside or 0) < 2**16 else None))
    return [] if is_loopback(host) else addresses


def devices_of(command: Command, platform: str, visible: str | None) -> tuple[str, ...] | None:
    """The machine's ids of the devices that the command sees. None is all of them."""
    variable = PLATFORMS[platform].visible_variable
    given = command.container.devices.get(variable) if command.container else None
    if UNKNOWN in (*(given or ()),) or (visible is None and UNKNOWN in command.env.get(variable, "")):
        return (UNKNOWN,)
    if visible is None or visible.strip() == "all":
        return given
    by_position = {str(position): device for position, device in enumerate(given or ())}
    return tuple(by_position.get(one.strip(), one.strip()) for one in visible.split(",") if one.strip())
