"""The devices and ports that a launch can have beside the others, and the best of them."""

import errno
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from launcher.core.call import cached_for_call
from launcher.core.claims import Claim, has_room, port_holder
from launcher.core.hardware import Hardware
from launcher.core.launch import Launch
from launcher.core.spec import RunSpec
from launcher.facts.hardware import find_hardware
from launcher.facts.taken import card_named, cards_of, devices_of, keys_of, needed_gib, positions_of, share_of

CONTEXT_GIB = 0.25  # the least that CUDA takes for itself before vLLM looks at what is free
IDLE_ABOVE = 0.9  # of a device's memory is free; a desktop or the driver takes a little
Probe = Callable[[str, int], OSError | None]


def pool_of(launch: Launch, asked: RunSpec) -> Hardware:
    """All that it may choose from. platform.devices says how many of this machine's it uses, not which."""
    if not cards_of(launch).cards:
        return launch.hardware
    return find_hardware(replace(asked, platform=replace(asked.platform, devices=None)), here=True)


def with_room(launch: Launch, ids: Sequence[str], claims: Sequence[Claim]) -> list[str]:
    share = share_of(launch)
    return [one for one, key in keys_of(launch, ids).items() if has_room(claims, key, share)]


def holders_of(launch: Launch, ids: Sequence[str], claims: Sequence[Claim]) -> list[tuple[Claim, list[str]]]:
    """Each claim on any of these devices, with those that it holds."""
    keys = keys_of(launch, ids)
    found = ((claim, [one for one, key in keys.items() if key in claim.devices]) for claim in claims)
    return [(claim, held) for claim, held in found if held]


def best_devices(launch: Launch, pool: Hardware, claims: Sequence[Claim]) -> list[str] | None:
    """Its own, unless they are in use and others are better. None where other launches leave too few."""
    own, positions = devices_of(launch), positions_of(launch)
    if len(own) < len(positions):  # the machine has too few for it alone, which other rules say
        return own
    usable, found = with_room(launch, list(dict.fromkeys((*pool.ids, *own))), claims), cards_of(launch)
    shared = {one for _, held in holders_of(launch, usable, claims) for one in held}
    free = dict(zip(pool.ids, pool.free_gib, strict=False))

    def is_used(one: str) -> bool:
        card = card_named(found, one)
        return bool(card and card.total_gib and one in free and free[one] < IDLE_ABOVE * card.total_gib)

    def drawbacks(one: str) -> tuple[float, ...]:
        lacking = (needed_gib(launch) or 0) - free[one] - CONTEXT_GIB if is_used(one) else 0
        return max(lacking, 0), one in pool.unhealthy, one in shared, is_used(one)

    choices = [own] if set(own) <= set(usable) else []
    if choices and not any(one in shared or is_used(one) for one in own):
        return own
    if positions[-1] < len(positions):  # stages that leave gaps have chosen their devices
        kinds: dict[str | None, list[str]] = {}
        for one in usable:
            kinds.setdefault(kind_of(launch, one), []).append(one)
        # A display card is no stand-in for the first device, unless nothing else is left.
        alike = kinds.pop(kind_of(launch, own[0]), [])
        groups = [alike] if choices or len(alike) >= len(own) else list(kinds.values())
        for group in (group for group in groups if len(group) >= len(own)):
            choices.append(sorted(sorted(group, key=drawbacks)[: len(own)], key=group.index))
    return min(choices, key=lambda ids: sorted(map(drawbacks, ids), reverse=True), default=None)


def kind_of(launch: Launch, device: str) -> str | None:
    card = card_named(cards_of(launch), device)
    return card.name if card else None


@cached_for_call
def port_was(host: str, port: int) -> OSError | None:
    """As it was first found, so that the rules never refuse the port that was chosen a moment before."""
    from launcher.facts.ports import port_problem

    return port_problem(host, port)


def is_taken(host: str, port: int, claims: Iterable[Claim], probe: Probe) -> bool:
    """By a launch or by any program. An address that cannot be had at all is another matter."""
    if port_holder(claims, host, port):
        return True
    problem = probe(host, port)
    return problem is not None and problem.errno == errno.EADDRINUSE
