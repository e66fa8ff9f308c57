"""A launch that runs on its hosts, with the logins that hold its devices and ports there."""

import socket
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from launcher.core.errors import RunError
from launcher.core.launch import Launch
from launcher.core.plan import Plan, Server
from launcher.core.secrets import KEY_VARIABLE
from launcher.facts.hosts import agent, machines
from launcher.facts.hosts.names import naming_problem
from launcher.facts.hosts.network import LOOPBACK, Network, network_of
from launcher.facts.hosts.session import Session, sessions
from launcher.facts.hosts.shell import NoAnswer
from launcher.schedulers.containers import in_containers
from launcher.schedulers.interface import Place
from launcher.schedulers.key import generates_key, kept_key
from launcher.schedulers.process.grace import stop_grace
from launcher.schedulers.process.group import Group
from launcher.schedulers.process.link import LOST
from launcher.schedulers.ssh.claiming import with_free_devices, with_free_ports
from launcher.schedulers.ssh.places import places_of, with_tunnels
from launcher.schedulers.ssh.planning import with_addresses, with_threads

BEAT_SECONDS = agent.SILENT_SECONDS / 12


class SshJob(Group):
    def __init__(
        self, launch: Launch, plan: Plan, folder: Path, hosts: Sequence[Session], places: dict[Server, Place]
    ) -> None:
        self.plan, self.hosts, self.logins, self.places = plan, hosts, ExitStack(), places
        self.stopped, self.dropped = threading.Event(), list[Session]()
        key = {KEY_VARIABLE: kept_key(folder)} if plan.server and generates_key(launch) else {}
        super().__init__(with_tunnels(plan, places), folder, stop_grace(launch), {**launch.secrets, **key})
        threading.Thread(target=self._beat, daemon=True).start()

    @property
    def started_plan(self) -> Plan:
        return self.plan

    @property
    def advice(self) -> str:
        tunnel = self.plan.server and self.places[self.plan.server].tunnel
        through = f"This machine cannot reach that address. Here, ssh forwards {LOOPBACK}:{tunnel} to it."
        return through if tunnel else ""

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
            places = places_of(plan, hosts, network.nodes)
        except NoAnswer as problem:
            raise RunError(str(problem)) from None
        plan = with_threads(launch, plan, [(host.machine.identity, host.machine.cores) for host in hosts])
        # A sweep adds its other points' requests to a batch job's files.
        plan = in_containers(launch, plan if plan.server else replace(plan, files=judged.files))
        job = SshJob(launch, plan, folder, hosts, places)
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
