"""The devices that a launch can take on a host."""

from collections.abc import Sequence

from launcher.core.claims import Claim, device_key, has_room
from launcher.core.launch import Launch
from launcher.core.seats import loads
from launcher.facts.detect import Card
from launcher.facts.hosts.machines import Machine
from launcher.facts.taken import card_named, described, identities, share_of
from launcher.facts.vacancies import IDLE_ABOVE


def count_on(launch: Launch, node: int) -> int:
    return int(loads(launch.seats).get(node, 0)) if launch.roles else launch.ranks_per_node


def choices_on(launch: Launch, machine: Machine, count: int) -> dict[str, str]:
    """Each one's id by its key in a claim, best first. The user's list leaves no choice."""
    platform, found = launch.platform, machine.inventory(launch.platform.name)
    if platform.visible_variable in launch.spec.env:
        ids = list(launch.hardware.ids[:count])
    elif not found.cards:
        ids = list(launch.hardware.ids)
    else:
        # A display card is no stand-in for the first device, unless the launch needs them all.
        alike = [card for card in found.cards if card.name == found.cards[0].name]
        cards = alike if len(alike) >= count else found.cards
        ids = [str(card.index) for card in sorted(cards, key=lambda one: (one.health != "OK", is_used(one)))]
    return {device_key(platform.name, identity): one for one, identity in identities(found, ids).items()}


def is_used(card: Card) -> bool:
    return bool(card.total_gib and card.free_gib is not None and card.free_gib < IDLE_ABOVE * card.total_gib)


def free_on(launch: Launch, machine: Machine, count: int, claims: Sequence[Claim]) -> list[str]:
    """Those of `choices_on` that other launches leave room on."""
    share = share_of(launch)
    return [one for key, one in choices_on(launch, machine, count).items() if has_room(claims, key, share)]


def cards_on(launch: Launch, machine: Machine, ids: Sequence[str]) -> list[Card]:
    return [card for one in ids if (card := card_named(machine.inventory(launch.platform.name), one))]


def shortage(launch: Launch, machine: Machine, count: int, claims: Sequence[Claim]) -> str:
    choices = choices_on(launch, machine, count)
    held = [
        f"{described(claim)} holds device {', '.join(ids)}"
        for claim in claims
        if (ids := [one for key, one in choices.items() if key in claim.devices])
    ]
    free = len(free_on(launch, machine, count, claims))
    return "; ".join([f"{machine.name} has {free} free of the {count} devices that it needs", *held[:4]])
