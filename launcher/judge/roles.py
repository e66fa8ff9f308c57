"""A launch behind a router: the launch of each role, and their reports as the whole launch's."""

from collections.abc import Iterator
from dataclasses import replace as replace_field

from msgspec.structs import replace

from launcher.config.edit import value_at
from launcher.config.roles import role_spec
from launcher.config.schema import ROLE_GROUPS, to_config
from launcher.core.findings import Changes, Report, Reports
from launcher.core.launch import Launch
from launcher.core.seats import Seat, loads
from launcher.core.spec import RunSpec
from launcher.judge.resolve import resolve


def with_roles(whole: Launch, specs: dict[str, RunSpec]) -> Launch:
    """`specs` holds each role's, with its layout chosen."""
    seats = whole.seats_for({name: spec.parallel.world for name, spec in specs.items()})
    hardware = whole.hardware
    if whole.spec.in_pod:
        hardware = replace(hardware, nodes=len(loads(seats)))
    if not (whole.platform.has_devices or whole.spec.platform.devices):
        count = int(max(loads(seats).values()))
        hardware = replace(hardware, per_node=count, ids=tuple(map(str, range(min(count, 4096)))))
    whole = replace_field(whole, hardware=hardware)
    roles = {
        name: _role(whole, spec, [seat for seat in seats if seat.role == name])
        for name, spec in specs.items()
    }
    if len(roles) > 1 and whole.backend.routing and whole.backend.routing.paired:
        roles = whole.backend.routing.paired(roles)
    return replace_field(whole, roles=roles)


def role_specs(spec: RunSpec) -> dict[str, RunSpec]:
    return {name: role_spec(spec, name) for name in spec.replicas}


def _role(whole: Launch, spec: RunSpec, seats: list[Seat]) -> Launch:
    name, nodes = seats[0].role, seats[0].nodes
    hosts = spec.cluster.hosts[nodes.start : nodes.stop] or spec.cluster.hosts[: len(nodes)]
    spec = replace(
        spec, platform=replace(spec.platform, nodes=len(nodes)), cluster=replace(spec.cluster, hosts=hosts)
    )
    launch = resolve(spec, whole.mode, secrets=whole.secrets)
    hardware = replace(whole.hardware, nodes=len(nodes)) if whole.platform.has_devices else launch.hardware
    prefix = f"roles.{name}."
    return replace_field(
        launch,
        hardware=hardware,
        role=name,
        positions=tuple(sorted({position for seat in seats for position in seat.devices})),
        typed=whole.typed and frozenset(key.removeprefix(prefix) for key in whole.typed),
        varied=frozenset(key.removeprefix(prefix) for key in whole.varied),
    )


def of_the_whole(whole: Launch, by_role: dict[str, Reports]) -> Iterator[tuple[str, Report]]:
    """What every role reports is said once, and mended in the launch's own keys."""
    sharing: dict[tuple[str, str, str], dict[str, Report]] = {}
    for role, found in by_role.items():
        for code, report in found:
            sharing.setdefault((code, report.severity, report.message), {})[role] = report
    for (code, _, message), reports in sharing.items():
        report = next(iter(reports.values()))
        options = (spelt for one in report.options if (spelt := for_roles(whole, one, *reports)))
        named = message if len(reports) == len(by_role) else f"{' and '.join(reports)}: {message}"
        yield code, replace(report, message=named, options=tuple(options))


def for_roles(whole: Launch, changes: Changes, *roles: str) -> Changes:
    """Changes to one engine's keys, as changes to the launch that reach these roles."""
    own = {role: to_config(whole.spec.roles).get(role) for role in roles}
    spelt: Changes = {}
    for key, value in changes.items():
        if key == "platform.nodes":  # an engine's nodes follow from its layout
            continue
        overriding = [role for role in roles if value_at(own[role], key) is not None]
        if key.partition(".")[0] not in ROLE_GROUPS:
            spelt[key] = value
        elif value is not None and len(roles) < len(whole.roles):
            spelt |= {f"roles.{role}.{key}": value for role in roles}
        else:
            inherited = value is None and value_at(to_config(whole.spec), key) is not None
            spelt |= {key: value} if inherited or len(overriding) < len(roles) else {}
            spelt |= {f"roles.{role}.{key}": value for role in overriding}
    return spelt
