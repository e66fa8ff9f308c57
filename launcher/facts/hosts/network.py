"""The address that each node will use, tried with real connections. An ssh name is no address."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from launcher.core.call import cached_for_call
from launcher.core.claims import Claim
from launcher.core.command import is_loopback
from launcher.core.spec import Cluster, RunSpec
from launcher.facts.hosts.agent import Listener
from launcher.facts.hosts.session import Session, sessions
from launcher.facts.hosts.shell import NoAnswer, side_by_side

REACH_SECONDS = 8
MOST_TRIED = 4  # of node 0's addresses
LOOPBACK = "127.0.0.1"


class Node(NamedTuple):
    address: str
    interface: str


class Network(Struct, frozen=True):
    nodes: tuple[Node, ...] = ()
    problem: str | None = None  # why the nodes have no addresses
    blocked: tuple[str, ...] = ()  # the connections that failed, in words
    unasked: str | None = None  # why nothing is known
    claims: tuple[list[Claim], ...] = ()  # what other launches hold, by host


class _NoAddress(Exception):
    pass


def network_of(spec: RunSpec) -> Network:
    """Every host has been reached."""
    cluster, known = spec.cluster, _known()
    key = (cluster.hosts, cluster.head, cluster.interface, spec.ssh, spec.engine.python, spec.engine.image)
    if key not in known:
        try:
            with sessions(spec) as hosts:
                known[key] = _network(hosts, cluster)
        except NoAnswer as problem:
            known[key] = Network(unasked=str(problem))
        except _NoAddress as problem:
            known[key] = Network(problem=str(problem))
    return known[key]


def port_problem(spec: RunSpec, address: str, port: int) -> str | None:
    """Why node 0 cannot listen there."""
    known, key = _port_problems(), (spec.cluster.hosts[0], spec.ssh, address, port)
    if key not in known:
        first = replace(spec, cluster=replace(spec.cluster, hosts=spec.cluster.hosts[:1]))
        with suppress(NoAnswer), sessions(first) as (host,):
            known[key] = host.call("port_problem", address, [port])
    return known.get(key)


@cached_for_call
def _port_problems() -> dict[object, str | None]:
    return {}


@cached_for_call
def _known() -> dict[object, Network]:
    return {}


def _network(hosts: Sequence[Session], cluster: Cluster) -> Network:
    owned: list[dict[str, str]] = side_by_side(lambda host: host.call("addresses"), hosts)
    for host, own in zip(hosts, owned, strict=True):
        if cluster.interface and cluster.interface not in own:
            raise _NoAddress(
                f"{host.machine.name} has no interface {cluster.interface[:80]} with an IPv4 address "
                f"(it has {', '.join(own)})"
            )
    addresses, blocked = _meet(hosts, _heads(hosts, owned, cluster))
    nodes = [
        _node(host, address, own, cluster.interface)
        for host, address, own in zip(hosts, addresses, owned, strict=True)
    ]
    claims = side_by_side(lambda host: [Claim(*one) for one in host.call("claims")], hosts)
    return Network(tuple(nodes), None, tuple(blocked or _blocked(hosts, nodes)), None, tuple(claims))


def _heads(hosts: Sequence[Session], owned: list[dict[str, str]], cluster: Cluster) -> list[str]:
    """The addresses of node 0 that the others might reach, best first."""
    if cluster.head:
        # The last host, since a machine's own name often leads to its loopback.
        if not (address := hosts[-1].call("resolve", cluster.head)):
            raise _NoAddress(f"{hosts[-1].machine.name} cannot resolve cluster.head={cluster.head[:80]}")
        return [address]
    if cluster.interface:
        return [owned[0][cluster.interface]]
    login, identities = hosts[0].machine.login_address, {host.machine.identity for host in hosts}
    if len(identities) == 1 and (not login or is_loopback(login)):
        return [LOOPBACK]
    outer = [address for address in owned[0].values() if not is_loopback(address)]
    # One that another host has too is a bridge's, such as Docker's.
    shared = {address for own in owned[1:] for address in own.values()}
    return sorted(outer, key=lambda one: (one != login, one in shared))[:MOST_TRIED] or [LOOPBACK]


def _meet(hosts: Sequence[Session], heads: list[str]) -> tuple[list[str | None], list[str]]:
    """Each node's address on its way to the first head that all reach. Else the failures of the best."""
    attempts = []
    for head in heads:
        listener = _listen(hosts[0], head)
        found = [one for (one,) in _reached(hosts[1:], [listener])]
        failures = [
            _failure(host, hosts[0], listener, why)
            for host, (_, why) in zip(hosts[1:], found, strict=True)
            if why
        ]
        attempts.append(([head, *(address for address, _ in found)], failures))
        if not failures:
            return attempts[-1]
    return attempts[0]


def _node(host: Session, address: str | None, own: dict[str, str], interface: str | None) -> Node:
    if interface:
        return Node(address if address and host.node == 0 else own[interface], interface)
    address = address or (login if (login := host.machine.login_address) in own.values() else None)
    address = address or next(iter(own.values()), LOOPBACK)
    primary = LOOPBACK if is_loopback(address) else address
    if not (name := next((name for name, one in own.items() if one == primary), None)):
        raise _NoAddress(f"{address} is not the first address of any interface of {host.machine.name}")
    return Node(address, name)


def _blocked(hosts: Sequence[Session], nodes: list[Node]) -> list[str]:
    listeners = side_by_side(lambda host: _listen(host, nodes[host.node].address), hosts)
    return [
        _failure(host, other, listener, why)
        for host, found in zip(hosts, _reached(hosts, listeners), strict=True)
        for other, listener, (_, why) in zip(hosts, listeners, found, strict=True)
        if why and other is not host
    ]


def _listen(host: Session, address: str) -> Listener:
    if not (listener := host.call("listen", address)):
        raise _NoAddress(f"{address} is not an address of {host.machine.name}, which is node {host.node}")
    return listener[0], listener[1], listener[2]


def _reached(
    hosts: Sequence[Session], listeners: list[Listener]
) -> list[list[tuple[str | None, str | None]]]:
    return side_by_side(lambda host: host.call("reach", listeners, REACH_SECONDS), hosts)


def _failure(host: Session, other: Session, listener: Listener, why: str) -> str:
    return f"{host.machine.name} cannot reach {other.machine.name} at {listener[0]}:{listener[1]} ({why})"
