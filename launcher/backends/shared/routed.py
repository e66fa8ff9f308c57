"""The plan of several engines behind a router: each one's devices, ports and addresses."""

from collections.abc import Callable
from dataclasses import replace as replace_field
from typing import NamedTuple

from msgspec.structs import replace

from launcher.backends.shared.placement import network_env, threads_per_rank
from launcher.backends.shared.router import router_role
from launcher.core.launch import Launch
from launcher.core.plan import DEFAULT_PORT, Plan, Role, node_marker
from launcher.core.seats import Seat

FIRST_PORT = 8100
LOOPBACK = "127.0.0.1"


class Ports(NamedTuple):
    """One engine's."""

    http: int
    rendezvous: range  # one, for an engine that spans nodes
    side_channels: range  # one for each rank of a prefill or decode engine


class Block(NamedTuple):
    metrics: int  # the router's
    engines: list[Ports]  # in the order of the seats

    @property
    def ports(self) -> tuple[int, ...]:
        own = (port for one in self.engines for port in (one.http, *one.rendezvous, *one.side_channels))
        return tuple(sorted((self.metrics, *own)))


# Gives an engine's launch, the second, what it needs to hand over or receive the cache.
Connect = Callable[[Launch, Launch, Seat, Ports], Launch]


def port_block(launch: Launch) -> Block:
    """It steps over the router's own port."""
    routing, spec = launch.backend.routing, launch.spec
    assert routing
    following = spec.router.first_port or routing.first_port(launch) or FIRST_PORT

    def take(count: int) -> range:
        nonlocal following
        if following <= (taken := spec.serve.port or DEFAULT_PORT) < following + count:
            following = taken + 1
        following += count
        return range(following - count, following)

    metrics, listening = take(1)[0], [take(1)[0] for _ in launch.seats]
    paired = len(launch.roles) > 1
    engines = [
        Ports(http, take(len(seat.nodes) > 1), take(paired * launch.roles[seat.role].parallel.world))
        for seat, http in zip(launch.seats, listening, strict=True)
    ]
    return Block(metrics, engines)


def block_ports(launch: Launch) -> tuple[int, ...]:
    return port_block(launch).ports


def on_one_machine(launch: Launch) -> bool:
    return launch.spec.platform.nodes == 1 and not launch.spec.in_pod


def routed_plan(launch: Launch, connect: Connect | None = None) -> Plan:
    block, alone = port_block(launch), on_one_machine(launch)
    roles: list[Role] = []
    files: dict[str, str] = {}
    urls: dict[str, list[str]] = {}
    for seat, ports in zip(launch.seats, block.engines, strict=True):
        engine = _engine(launch, seat, ports)
        if connect and ports.side_channels:
            engine = connect(launch, engine, seat, ports)
        plan = engine.backend.plan(engine)
        roles.append(_moved(plan.role, seat))
        files |= plan.files
        host = LOOPBACK if alone else node_marker(seat.nodes.start)
        urls.setdefault(seat.role, []).append(f"http://{host}:{ports.http}")
    assert roles[-1].server
    node = launch.seats[-1].nodes.stop if launch.spec.in_pod else 0
    router, starter = router_role(launch, node, urls, roles[-1].server.model, block.metrics)
    return Plan((*roles, router), files | starter, ports=block.ports)


def _engine(whole: Launch, seat: Seat, ports: Ports) -> Launch:
    """The role's launch in one seat. It takes up what was changed in the whole since the verdict."""
    role, spec = whole.roles[seat.role], whole.spec
    visible = whole.hardware.ids
    ids = tuple(visible[n] if n < len(visible) else str(n) for n in seat.devices)
    env = {} if on_one_machine(whole) or len(whole.roles) == 1 else network_env(whole)
    if not (whole.platform.has_devices or spec.in_pod):
        env["OMP_NUM_THREADS"] = threads_per_rank(whole)
    env |= spec.env | role.spec.env
    if whole.platform.has_devices:
        env[whole.platform.visible_variable] = ",".join(ids)
    # Under Slurm the launcher reads the engines' metrics from another machine.
    host = LOOPBACK if on_one_machine(whole) and spec.scheduler != "slurm" else "0.0.0.0"
    cluster = replace(
        role.spec.cluster, head=node_marker(seat.nodes.start), port=next(iter(ports.rendezvous), None)
    )
    serve = replace(spec.serve, host=host, port=ports.http, replicas=1)
    hardware = replace(role.hardware, ids=ids)
    return replace_field(
        role, spec=replace(role.spec, env=env, serve=serve, cluster=cluster), hardware=hardware
    )


def _moved(role: Role, seat: Seat) -> Role:
    first = seat.nodes.start
    return Role(
        seat.role,
        tuple(replace(process, node=first + process.node) for process in role.processes),
        tuple(replace(rank, node=first + rank.node) for rank in role.ranks),
        role.server and replace(role.server, node=first),
    )
