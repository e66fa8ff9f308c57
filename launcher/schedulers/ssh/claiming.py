"""Take free devices and ports on the hosts. They are held for as long as the sessions are open."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace as replace_launch
from itertools import islice
from random import SystemRandom

from msgspec.structs import replace

from launcher.core.claims import Claim
from launcher.core.errors import RunError
from launcher.core.launch import Launch
from launcher.core.plan import DEFAULT_PORT, HEAD, Plan
from launcher.facts.hosts.devices import choices_on, shortage
from launcher.facts.hosts.session import Session
from launcher.facts.taken import share_of
from launcher.schedulers.placed import PORT_FLAGS, rendezvous_port, with_flag_value
from launcher.schedulers.ssh.planning import devices_on, listening_host, on_hosts, with_devices

TRIES = 50
QUIET_PORTS = range(10_000, 29_000)  # the kernel gives outgoing connections those from 32768


def with_free_ports(launch: Launch, hosts: Sequence[Session], head: str) -> Plan:
    """A port that the user named is taken or refused. Any other moves until it is free."""
    spec = launch.spec
    if launch.backend.server:
        address = listening_host(launch).replace(HEAD, head)
        usual = range(DEFAULT_PORT, DEFAULT_PORT + TRIES) if spec.stays_up else _any_ports()
        ports = [spec.serve.port] if spec.serve.port else usual
        port = _take(hosts[:1], address, ports, lambda port: [port], "serve.port")
        launch = replace_launch(launch, spec=replace(spec, serve=replace(spec.serve, port=port)))
    return _with_block(launch, hosts) if launch.roles else _with_rendezvous(launch, hosts)


def _with_block(launch: Launch, hosts: Sequence[Session]) -> Plan:
    spec = launch.spec

    def planned(first: int | None) -> Plan:
        return on_hosts(
            replace_launch(launch, spec=replace(spec, router=replace(spec.router, first_port=first)))
        )

    usual = planned(spec.router.first_port).ports
    firsts = [spec.router.first_port] if spec.router.first_port else range(usual[0], 60_000, len(usual) + 1)
    return planned(_take(hosts, "", firsts, lambda first: planned(first).ports, "router.first_port"))


def _with_rendezvous(launch: Launch, hosts: Sequence[Session]) -> Plan:
    plan = on_hosts(launch)
    named = launch.spec.cluster.port or any(flag[2:] in launch.args for flag in PORT_FLAGS)
    if not (planned := rendezvous_port(plan.processes[0].argv) or "").isdecimal():
        return plan
    port = _take(hosts[:1], "", [int(planned)] if named else _any_ports(), lambda one: [one], "cluster.port")
    if named:
        return plan
    return plan.with_processes(
        lambda one: replace(one, argv=with_flag_value(one.argv, PORT_FLAGS, str(port)))
    )


def _any_ports() -> list[int]:
    return SystemRandom().sample(QUIET_PORTS, TRIES)


def _take(
    hosts: Sequence[Session],
    address: str,
    choices: Iterable[int],
    ports_of: Callable[[int], Sequence[int]],
    key: str,
) -> int:
    """The first choice whose ports are free on all these hosts."""
    problems = []
    for choice in islice(choices, TRIES):
        ports, taken = ports_of(choice), []
        for host in _in_turn(hosts):
            if problem := host.call("take_ports", address, ports):
                problems.append(f"on {host.machine.name}, {problem}")
                break
            taken.append(host)
        else:
            return choice
        for host in taken:
            host.call("give_back")
    raise RunError(f"{problems[0]}. Stop what holds it, or choose another {key}.")


def with_free_devices(launch: Launch, plan: Plan, hosts: Sequence[Session]) -> Plan:
    if not (variable := launch.platform.visible_variable):
        return plan
    chosen = {host.node: _take_devices(launch, plan, host) for host in _in_turn(hosts)}
    return with_devices(plan, variable, [chosen[host.node] for host in hosts])


def _take_devices(launch: Launch, plan: Plan, host: Session) -> dict[str, str]:
    variable = launch.platform.visible_variable
    planned = devices_on(plan, variable, host.node)[: launch.ranks_per_node]
    choices = choices_on(launch, host.machine, len(planned))
    count = min(len(planned), len(choices))  # fewer only where too-few-devices was ignored
    if (keys := host.call("take_devices", list(choices), count, share_of(launch))) is None:
        claims = [Claim(*one) for one in host.call("claims")]
        raise RunError(f"{shortage(launch, host.machine, count, claims)}. Stop a run, or use other hosts.")
    if variable in launch.spec.env or count < len(planned):
        return {}
    ids = sorted((choices[key] for key in keys), key=int)  # Ascend takes them only in rising order
    return dict(zip(sorted(planned, key=int), ids, strict=True))


def _in_turn(hosts: Sequence[Session]) -> list[Session]:
    """Every launcher takes them in the same order, so two cannot each get a half."""
    return sorted(hosts, key=lambda host: host.machine.identity)
