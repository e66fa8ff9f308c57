"""How the launcher reaches each server: directly, or through a tunnel where that is the only way."""

from collections.abc import Sequence

from msgspec.structs import replace

from launcher.core.command import EVERYWHERE
from launcher.core.errors import RunError
from launcher.core.plan import Plan, Role, Server
from launcher.core.site import Site
from launcher.facts.asking import NoReplyError, ask
from launcher.facts.hosts import agent
from launcher.facts.hosts.network import LOOPBACK, Node
from launcher.facts.hosts.session import Session
from launcher.facts.hosts.shell import ANSWER_SECONDS, side_by_side
from launcher.facts.ports import free_port
from launcher.schedulers.interface import Place

DIRECT_SECONDS = 2  # a server that takes longer to reach gets a tunnel


def places_of(plan: Plan, hosts: Sequence[Session], nodes: Sequence[Node]) -> dict[Server, Place]:
    def on(host: Session) -> dict[Server, Place]:
        servers = (role.server for role in plan.roles if role.server and role.server.node == host.node)
        return {server: _place(server, host, nodes[host.node].address) for server in servers}

    return {server: place for found in side_by_side(on, hosts) for server, place in found.items()}


def _place(server: Server, host: Session, address: str) -> Place:
    """The agent listens in the server's stead for a moment."""
    place = Place(address if server.host in EVERYWHERE else server.host, server.port)
    if not (listener := host.call("listen", place.host, place.port)):
        return place  # its guardian will say why the port cannot be had
    problem = None
    if not _answers(listener):
        place, problem = (
            place._replace(tunnel=free_port()),
            _tunnel_problem(host.machine.site, place, listener[2]),
        )
    host.call("stop_listening")
    if problem:
        raise RunError(
            f"this machine cannot reach {_target(place)} on {host.machine.name}, and ssh cannot forward it: "
            f"{problem}. Open that port, or allow TCP forwarding in the host's sshd."
        )
    return place


def _answers(listener: agent.Listener) -> bool:
    """With the host's own word, since its address may be another machine's on our network."""
    return agent.reach(listener, DIRECT_SECONDS)[0] is not None


def _tunnel_problem(site: Site, place: Place, word: str) -> str | None:
    try:
        reply = ask(Site(), _with_option(site, "-W", _target(place)).ssh, ANSWER_SECONDS)
    except NoReplyError as problem:
        return str(problem)
    return None if word.encode() in reply.output else reply.said or "nothing came through"


def with_tunnels(plan: Plan, places: dict[Server, Place]) -> Plan:
    """A tunnel is a part of its server's own connection, so it ends with that."""

    def tunnelled(role: Role) -> Role:
        place = places[role.server] if role.server else None
        if not (place and place.tunnel):
            return role
        first, *others = role.processes
        site = _with_option(first.site, "-L", f"{LOOPBACK}:{place.tunnel}:{_target(place)}")
        return replace(role, processes=(replace(first, site=site), *others))

    return replace(plan, roles=tuple(map(tunnelled, plan.roles)))


def _with_option(site: Site, *words: str) -> Site:
    return replace(site, ssh=(site.ssh[0], *words, *site.ssh[1:]))


def _target(place: Place) -> str:
    return f"[{place.host}]:{place.port}" if ":" in place.host else f"{place.host}:{place.port}"
