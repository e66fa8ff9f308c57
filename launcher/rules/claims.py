"""A launch beside those that run on this machine, or that the same command starts."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from launcher.core.claims import Claim
from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.core.memory import Size
from launcher.facts import host
from launcher.facts.taken import (
    cards_of,
    companions,
    described,
    devices_of,
    keys_of,
    neighbours,
    others,
    share_of,
    starts_here,
    stop_commands,
)
from launcher.facts.vacancies import best_devices, holders_of, pool_of, with_room
from launcher.memory.host import held_on_host
from launcher.rules import layout
from launcher.rules.base import Topic

rule = Topic(topic="several launches", kind="own", whole=True)


@rule("devices-busy", platforms=("cuda", "npu"))
def devices_busy(launch: Launch) -> Iterator[Report]:
    """Other launches hold so many of the visible devices that too few are left for this one.

    Servers may share a device if their engine.memory_fraction add up to 1 or less. A dry run only warns
    of launches that are running, since they may end first.
    """
    if not devices_of(launch) or not (claims := others(launch)):
        return
    pool = pool_of(launch, launch.spec)
    if best_devices(launch, pool, claims) is None:
        planned = [claim for claim in claims if not claim.folder]
        certain = launch.mode == "run" or best_devices(launch, pool, planned) is None
        yield replace(shortage(launch, pool.ids, claims), severity="error" if certain else "warning")


def shortage(launch: Launch, pool: Sequence[str], claims: Sequence[Claim]) -> Report:
    own, free, share = devices_of(launch), with_room(launch, pool, claims), share_of(launch)
    holders = holders_of(launch, [one for one in pool if one not in free], claims)
    keys, variable = keys_of(launch, pool), launch.platform.visible_variable

    def holding(claim: Claim, held: list[str]) -> str:
        part = claim.devices[keys[held[0]]]
        amount = f"{part:g} of " * (part < 1 and bool(launch.spec.engine.memory_fraction))
        return f"{described(claim)} holds {amount}device{'s' * (len(held) > 1)} {','.join(held)}"

    wanted = f"{len(own)} device{'s' * (len(own) > 1)}"
    wanted = f"{share:g} of {wanted}" if share < 1 and launch.spec.engine.memory_fraction else wanted
    elsewhere = with_room(launch, _every_device(launch), claims)
    options: list[Changes] = [{f"env.{variable}": ",".join(elsewhere[: len(own)])}]
    stop = stop_commands(claim for claim, _ in holders)
    advice = "use other devices" if len(elsewhere) >= len(own) else "use fewer devices" if free else ""
    return error(
        f"it needs {wanted}, with {len(free)} of the {len(pool)} visible free: "
        + "; ".join(holding(*holder) for holder in holders),
        f"Free enough with {stop}, or {advice or 'wait'}."
        if stop
        else "Start fewer servers on this machine.",
        *(options if len(elsewhere) >= len(own) else []),
        *(
            layout.smaller_layouts(launch, len(free) * launch.hardware.nodes)[:4]
            if free and not launch.roles
            else []
        ),
    )


def _every_device(launch: Launch) -> list[str]:
    """Also those that a list leaves out. An exported list may be all that this user was given."""
    if launch.variable(variable := launch.platform.visible_variable) and variable not in launch.spec.env:
        return []
    found = [name for card in cards_of(launch).cards for name in card.slices or [str(card.index)]]
    return found or list(map(str, range(launch.hardware.per_node)))


@rule("name-twice")
def name_twice(launch: Launch) -> Iterator[Report]:
    """Two servers of one command have the same serve.name, so `launch stop` could not tell them apart."""
    name = launch.spec.serve.name
    if first := next(
        (claim for claim, other in companions() if name and other.spec.serve.name == name), None
    ):
        fix = "Leave serve.name out, and each gets a name of its own."
        yield error(f"{described(first)} is named {name} too", fix, {"serve.name": None})


@rule("memory-together", source="launcher/memory/host.py")
def memory_together(launch: Launch) -> Iterator[Report]:
    """The servers of one command each fit in this machine's own memory, but not all at once.

    Past the limit the kernel kills one, without a message. Only lower bounds refuse a launch.
    """
    everyone = [*(other for _, other in neighbours(launch)), launch]
    on_cpu = not launch.platform.has_devices
    if len(everyone) < 2 or not starts_here(launch):
        return
    if not (launch.mode == "run" or launch.hardware.detected or on_cpu):
        return
    stated = launch.spec.platform.memory_gib if on_cpu else None
    sizes, limit = list(map(_on_host, everyone)), stated or host.memory_limit_gib()
    known = launch.mode == "run" or stated or launch.hardware.detected
    certain = known and sum(size.least for size in sizes) > limit + (0 if stated else host.swap_gib())
    parts = [size.least if certain else size.likely for size in sizes]
    if sum(parts) > limit:
        yield (error if certain else warning)(
            f"the {len(parts)} servers keep {'at least' if certain else 'about'} "
            f"{' + '.join(f'{part:.1f}' for part in parts)} = {sum(parts):.1f} GiB in the host's memory, "
            f"and this machine allows {limit:.1f} GiB",
            "Start fewer of them, or smaller models.",
        )


def _on_host(launch: Launch) -> Size:
    if launch.roles:
        sizes = [_on_host(launch.roles[seat.role]) for seat in launch.seats]
        return Size(sum(size.likely for size in sizes), sum(size.least for size in sizes))
    held, memory = held_on_host(launch) or Size(0, 0), launch.memory
    if memory and not launch.platform.has_devices:
        # A server on the CPU fills its memory fraction with cache, where it has one.
        reserved = (memory.budget_gib or 0) if launch.spec.engine.memory_fraction else 0
        least = 0 if memory.unmodelled else max((demand.least_gib for demand in memory.demands), default=0)
        held = Size(max(held.likely, reserved), least)
    overhead = launch.ranks_per_node * launch.platform.process_gib * (not launch.platform.has_devices)
    return Size(held.likely + overhead, 0 if launch.model.guessed else held.least)
