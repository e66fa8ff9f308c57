"""Move a launch to devices and ports that are free, where the user left the choice open."""

from collections.abc import Sequence
from dataclasses import replace as replace_launch

from msgspec.structs import replace

from launcher.core.claims import Claim, port_holder
from launcher.core.hardware import Hardware
from launcher.core.launch import Launch
from launcher.core.spec import RunSpec
from launcher.facts.hardware import find_hardware
from launcher.facts.taken import (
    LAST_PORT,
    LOOPBACK,
    block_of,
    cards_of,
    described,
    devices_of,
    neighbours,
    others,
    port_of,
    starts_here,
)
from launcher.facts.vacancies import Probe, best_devices, holders_of, is_taken, pool_of, port_was


def placed(launch: Launch) -> Launch:
    """What cannot be moved stays as it is, for the rules to refuse."""
    if not starts_here(launch) and not neighbours(launch):
        return launch
    claims = others(launch)
    if launch.spec.is_local and (launch.mode == "run" or neighbours(launch)):
        launch = on_free_ports(launch, launch.spec, claims, port_was)
    if not devices_of(launch) or not (claims or launch.hardware.free_gib):
        return launch
    pool = pool_of(launch, launch.spec)
    chosen = best_devices(launch, pool, claims)
    return on_devices(launch, pool, chosen, claims) if chosen else launch


def on_free_ports(launch: Launch, asked: RunSpec, claims: Sequence[Claim], probe: Probe) -> Launch:
    host, port = launch.spec.serve.host, port_of(launch)
    if asked.serve.port is None and port:
        free = next((one for one in range(port, LAST_PORT) if not is_taken(host, one, claims, probe)), port)
        if free != port:
            launch = with_port(launch, free).deciding(f"serve.port={free}: {_who_has(host, port, claims)}")
    if asked.router.first_port is None and launch.roles:
        return _on_free_block(launch, claims, probe)
    return launch


def _on_free_block(launch: Launch, claims: Sequence[Claim], probe: Probe) -> Launch:
    moved, reason = launch, ""
    while taken := [port for port in block_of(moved) if is_taken(LOOPBACK, port, claims, probe)]:
        reason = reason or _who_has(LOOPBACK, taken[0], claims)
        router = replace(launch.spec.router, first_port=taken[-1] + 1)
        moved = replace_launch(launch, spec=replace(launch.spec, router=router))
    return moved.deciding(f"router.first_port={moved.spec.router.first_port}: {reason}") if reason else launch


def _who_has(host: str, port: int, claims: Sequence[Claim]) -> str:
    holder = port_holder(claims, host, port)
    return f"{described(holder) if holder else 'another program'} holds port {port}"


def with_port(launch: Launch, port: int) -> Launch:
    return replace_launch(launch, spec=replace(launch.spec, serve=replace(launch.spec.serve, port=port)))


def on_devices(launch: Launch, pool: Hardware, chosen: list[str], claims: Sequence[Claim]) -> Launch:
    before, variable = devices_of(launch), launch.platform.visible_variable
    if chosen != before:
        left = [one for one in before if one not in chosen]
        reasons = [
            f"{described(claim)} holds device {','.join(held)}"
            for claim, held in holders_of(launch, left, claims)
        ]
        reason = "; ".join(reasons) or f"other programs use device {','.join(left)}"
        # The later ones stay visible, in their order, for a fix that needs more devices.
        later = pool.ids[pool.ids.index(chosen[-1]) + 1 :] if chosen[-1] in pool.ids else ()
        launch = _showing(launch, (*chosen, *later))
        spec = _listing(launch, chosen) if variable in launch.spec.env else launch.spec
        launch = launch.deciding(f"{variable}={','.join(chosen)}: {reason}", spec)
    for claim, held in holders_of(launch, chosen, claims):
        if (shares := f"it shares device {','.join(held)} with {described(claim)}") not in launch.decisions:
            launch = launch.deciding(shares)
    return launch


def _listing(launch: Launch, ids: Sequence[str]) -> RunSpec:
    return replace(launch.spec, env=launch.spec.env | {launch.platform.visible_variable: ",".join(ids)})


def _showing(launch: Launch, ids: tuple[str, ...]) -> Launch:
    if cards_of(launch).cards:
        found = find_hardware(_listing(launch, ids), here=True)
    else:
        found = replace(launch.hardware, ids=ids, free_gib=())
    roles = {
        name: replace_launch(role, hardware=replace(found, nodes=role.hardware.nodes))
        for name, role in launch.roles.items()
    }
    return replace_launch(launch, hardware=found, roles=roles)
