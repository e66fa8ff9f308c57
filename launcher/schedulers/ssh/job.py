"""A launch that runs on its hosts, with the logins that hold its devices and ports there."""

import socket
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from launcher.core.command import EVERYWHERE, is_loopback
from launcher.core.errors import RunError
from launcher.core.launch import Launch
from launcher.core.plan import Plan, Process, Role, Server
from launcher.core.secrets import KEY_VARIABLE
from launcher.facts.hosts import agent, machines
from launcher.facts.hosts.names import naming_problem
from launcher.facts.hosts.network import LOOPBACK, Network, network_of
from launcher.facts.hosts.session import Session, sessions
from launcher.facts.hosts.shell import NoAnswer, side_by_side
from launcher.facts.ports import free_port, port_problem
from launcher.schedulers.containers import in_containers
from launcher.schedulers.interface import Place
from launcher.schedulers.key import generates_key, kept_key
from launcher.schedulers.process.grace import stop_grace
from launcher.schedulers.process.group import Group
from launcher.schedulers.process.link import LOST
from launcher.schedulers.ssh.claiming import with_free_devices, with_free_ports
from launcher.schedulers.ssh.planning import with_addresses, with_threads

BEAT_SECONDS = agent.SILENT_SECONDS / 12
DIRECT_SECONDS = 2  # a server that takes longer to reach gets a tunnel


class SshJob(Group):
    def __init__(
        self, launch: Launch, plan: Plan, folder: Path, hosts: Sequence[Session], places: dict[Server, Place]
    ) -> None:
        self.hosts, self.logins, self.places = hosts, ExitStack(), places
        self.stopped, self.dropped = threading.Event(), list[Session]()
        key = {KEY_VARIABLE: kept_key(folder)} if plan.server and generates_key(launch) else {}
        super().__init__(plan, folder, stop_grace(launch), {**launch.secrets, **key})
        threading.Thread(target=self._beat, daemon=True).start()

    def place(self, server: Server) -> Place:
        return self.places[server]

    def poll(self) -> int | None:
        status = super().poll()
        if status is None and not self.stopped.is_set():
            # An agent leaves with 0 when the launcher was suspended, which costs only the claims.
            self.dropped = [host for host in self.hosts if host.client.poll()]
        return LOST if self.dropped and not status else status

    def lost(self, ready: bool) -> str | None:
        return f"the connection to {self.dropped[0].machine.name}" if self.dropped else super().lost(ready)

    def stop(self) -> None:
        super().stop()
        self.stopped.set()
        self.logins.close()

    def _beat(self) -> None:
        while not self.stopped.wait(BEAT_SECONDS):
            for host in self.hosts:
                host.send("")


def started(launch: Launch, judged: Plan, folder: Path) -> SshJob:
    network = _network(launch)
    with ExitStack() as logins:
        try:
            owner = f"{socket.gethostname()}:{folder.resolve()}"
            hosts = logins.enter_context(sessions(launch.spec, launch.spec.serve.name or folder.name, owner))
            plan = with_free_devices(launch, with_free_ports(launch, hosts, network.nodes[0].address), hosts)
            plan = with_addresses(plan, network.nodes)
            places = _places(plan, hosts, network)
        except NoAnswer as problem:
            raise RunError(str(problem)) from None
        plan = with_threads(launch, plan, [(host.machine.identity, host.machine.cores) for host in hosts])
        # A sweep adds its other points' requests to a batch job's files.
        plan = in_containers(launch, plan if plan.server else replace(plan, files=judged.files))
        pairs = zip(judged.roles, plan.roles, strict=True)
        asked = {old.server: places[new.server] for old, new in pairs if old.server and new.server}
        job = SshJob(launch, _with_tunnels(plan, places), folder, hosts, asked | places)
        job.logins.push(logins.pop_all())
    return job


def _network(launch: Launch) -> Network:
    """The rules have refused all of this, unless they were told not to."""
    spec = launch.spec
    if named := naming_problem(spec):
        raise RunError(". ".join(named))
    for machine in machines(spec):
        if machine.problem:
            raise RunError(f"{machine.name} cannot be reached: {machine.problem}")
    if spec.platform.nodes != len(spec.cluster.hosts):
        raise RunError(f"platform.nodes is {spec.platform.nodes}, with {len(spec.cluster.hosts)} hosts")
    if not (network := network_of(spec)).nodes:
        raise RunError(network.problem or network.unasked)
    return network


def _places(plan: Plan, hosts: Sequence[Session], network: Network) -> dict[Server, Place]:
    servers = [role.server for role in plan.roles if role.server]
    named = {one: network.nodes[one.node].address if one.host in EVERYWHERE else one.host for one in servers}

    def reachable(host: Session) -> set[Server]:
        addresses = {named[server] for server in servers if server.node == host.node}
        listeners = filter(None, [host.call("listen", address) for address in addresses])
        reached = {one[0] for one in listeners if _answers(one)}
        host.call("stop_listening")
        return {server for server in servers if server.node == host.node and named[server] in reached}

    direct = set().union(*side_by_side(reachable, hosts))
    return {
        server: Place(host, server.port, None if server in direct else _tunnel_port(host, server.port))
        for server, host in named.items()
    }


def _answers(listener: agent.Listener) -> bool:
    """With the host's own word, since its address may be another machine's on our network."""
    return agent.reach(listener, DIRECT_SECONDS)[0] is not None


def _tunnel_port(host: str, port: int) -> int:
    """For a host's loopback, the same number makes its URL true on this machine too."""
    return port if is_loopback(host) and not port_problem(LOOPBACK, port) else free_port()


def _with_tunnels(plan: Plan, places: dict[Server, Place]) -> Plan:
    """A tunnel is a part of its server's own connection, so it ends with that."""

    def tunnelled(role: Role) -> Role:
        place = places[role.server] if role.server else None
        if not (place and place.tunnel):
            return role
        first, *others = role.processes
        return replace(role, processes=(_forwarding(first, place), *others))

    return replace(plan, roles=tuple(map(tunnelled, plan.roles)))


def _forwarding(process: Process, place: Place) -> Process:
    client, *words = process.site.ssh
    host = f"[{place.host}]" if ":" in place.host else place.host
    ssh = (client, "-L", f"{LOOPBACK}:{place.tunnel}:{host}:{place.port}", *words)
    return replace(process, site=replace(process.site, ssh=ssh))
