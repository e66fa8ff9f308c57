"""The hosts of scheduler=ssh: whether they can be reached, have free devices, and reach each other."""

import re
import shlex
from collections.abc import Iterator

from launcher.core.findings import Changes, Report, error, note, warning
from launcher.core.launch import Launch
from launcher.core.spec import Serve
from launcher.rules.base import Topic

# What ssh says, and what to do about it. {} is the command for a login.
LOGIN_FIXES = {
    "has changed|IDENTIFICATION": "Find out why. If it was reinstalled, `{}` shows how to go on.",
    "Host key verification": "Log in once with `{}`, and check the fingerprint before you accept its key.",
    "Permission denied|authentication failures": (
        "Nobody can type a password here. Load a key with ssh-add, or put one on the host with ssh-copy-id."
    ),
    "and remote command": "Your ssh config sets RemoteCommand for it. Use an alias that does not.",
    "ssh cannot be run": "Install OpenSSH's client.",
    "": "Check its name and that it is up: `{} true` must work without a question.",
}

rule = Topic(topic="ssh hosts", kind="own", schedulers=("ssh",), whole=True)


def hosts_answer(launch: Launch) -> bool:
    if launch.mode != "run" or launch.spec.scheduler != "ssh":
        return False
    from launcher.facts.hosts import all_reached

    return all_reached(launch.spec)


@rule("ssh-hosts")
def ssh_hosts(launch: Launch) -> Iterator[Report]:
    """cluster.hosts names each node as ssh would take it, node 0 first. platform.nodes follows from it."""
    from launcher.facts.hosts.names import naming_problem

    spec = launch.spec
    hosts, nodes = spec.cluster.hosts, spec.platform.nodes
    if problem := naming_problem(spec):
        yield error(*problem)
    elif nodes != len(hosts):
        yield error(
            f"platform.nodes is {nodes}, but cluster.hosts names {len(hosts)}",
            "Name one host for each node, or leave platform.nodes out.",
            {"platform.nodes": len(hosts)},
        )
    if spec.cluster.address:
        fix = "Name the network with cluster.interface, or node 0 with cluster.head."
        yield warning("cluster.address is not used: each host has its own", fix, {"cluster.address": None})


@rule("ssh-unchecked")
def ssh_unchecked(launch: Launch) -> Iterator[Report]:
    """A dry run contacts no host. A real run asks them all before anything starts.

    It then fills in @HEAD@, @ADDRESS@, @INTERFACE@ and @NODEn@, and takes free devices and ports.
    """
    if launch.mode != "run" and launch.spec.cluster.hosts:
        yield note(
            "the hosts were not contacted, so their devices, releases, weights and network were not checked"
        )


@rule("ssh-unreachable")
def ssh_unreachable(launch: Launch) -> Iterator[Report]:
    """ssh must log in to every host without a question: with a key, and a host key that it already knows."""
    if launch.mode != "run":
        return
    from launcher.facts.hosts import machines

    config = launch.spec.ssh.config
    for machine in machines(launch.spec):
        if said := machine.problem:
            login = shlex.join(["ssh", *(("-F", config) if config else ()), machine.name])
            fix = next(fix for sign, fix in LOGIN_FIXES.items() if re.search(sign, said))
            yield error(f"{machine.name} cannot be reached: {said}", fix.format(login))


@rule("ssh-network")
def ssh_network(launch: Launch) -> Iterator[Report]:
    """Each host connects to a free port of every other, on the addresses that the plan will use.

    Collectives pick their ports at random, so an engine that spans nodes needs them all open.
    """
    if not hosts_answer(launch):
        return
    from launcher.facts.hosts.network import network_of

    network = network_of(launch.spec)
    choose = "name a network that they share with cluster.interface, or node 0's address with cluster.head"
    if network.problem:
        yield error(network.problem, f"Correct it: {choose}.")
    elif network.unasked:
        yield note(f"the hosts' network was not checked: {network.unasked}")
    elif network.blocked:
        spans = not launch.roles or any(len(seat.nodes) > 1 for seat in launch.seats)
        more = f", and {len(network.blocked) - 1} more connections fail" * (len(network.blocked) > 1)
        fix = f"Open the firewall between the hosts, or {choose}."
        yield (error if spans else warning)(network.blocked[0] + more, fix)


@rule("ssh-port-busy", servers=True)
def ssh_port_busy(launch: Launch) -> Iterator[Report]:
    """A serve.port that is named is tried on node 0. Without one, the server takes a free port there."""
    spec = launch.spec
    if not (spec.serve.port and hosts_answer(launch)):
        return
    from launcher.facts.hosts.network import network_of, port_problem

    nodes = network_of(spec).nodes
    address = nodes[0].address if nodes and spec.serve.host == Serve().host else spec.serve.host
    if nodes and (problem := port_problem(spec, address, spec.serve.port)):
        message = f"on {spec.cluster.hosts[0]}, {problem}"
        yield error(message, "Stop what holds it, or let the launch choose.", {"serve.port": None})


@rule("ssh-devices-differ")
def ssh_devices_differ(launch: Launch) -> Iterator[Report]:
    """Every node runs the same share, so the launch is judged by the smallest device and the lowest count.

    Unlike devices or drivers usually work together, at the pace of the slowest.
    """
    if not hosts_answer(launch) or launch.hardware.absent:
        return
    from launcher.facts.hosts import machines

    found = {one.name: one.inventory(launch.platform.name) for one in machines(launch.spec)}
    read = {host: inventory for host, inventory in found.items() if inventory.cards}
    kinds = {host: f"{len(one.cards)} x {one.cards[0].name}" for host, one in read.items()}
    drivers = {host: one.driver for host, one in read.items() if one.driver}
    for what, values in (("devices", kinds), ("drivers", drivers)):
        if len(set(values.values())) > 1:
            yield warning(f"the hosts' {what} differ: {by_value(values)}", "Use hosts that are alike.")


def by_value(values: dict[str, str]) -> str:
    """Such as "0.30.0 on a, b; 0.29.0 on c"."""
    hosts: dict[str, list[str]] = {}
    for host, value in values.items():
        hosts.setdefault(value, []).append(host)
    return "; ".join(
        f"{one} on {', '.join(names[:4])}{' ...' * bool(names[4:])}" for one, names in hosts.items()
    )


@rule("ssh-platform")
def ssh_platform(launch: Launch) -> Iterator[Report]:
    """The platform is cuda unless it is named, since a dry run cannot ask the hosts for theirs."""
    if not hosts_answer(launch) or not launch.hardware.absent:
        return
    from launcher.facts.hosts import machines

    found = machines(launch.spec)
    for name in found[0].inventories:
        if all(machine.inventory(name).cards for machine in found):
            change: Changes = {"platform.name": name}
            yield error(
                f"the hosts have devices of platform {name}, not {launch.platform}", "Name it.", change
            )


@rule("ssh-devices-busy", platforms=("cuda", "npu"))
def ssh_devices_busy(launch: Launch) -> Iterator[Report]:
    """Each node takes its host's free devices. One that any machine's launch holds is not free.

    Memory that other programs use only warns, because they may end in time.
    """
    if not hosts_answer(launch) or launch.hardware.absent:
        return
    from launcher.facts.hosts import devices, machines
    from launcher.facts.hosts.network import network_of
    from launcher.facts.taken import needed_gib

    needed, held = needed_gib(launch) or 0, network_of(launch.spec).claims
    for node, (machine, claims) in enumerate(zip(machines(launch.spec), held, strict=False)):
        count = devices.count_on(launch, node)
        free = devices.free_on(launch, machine, count, claims)
        if len(free) < count <= len(devices.choices_on(launch, machine, count)):
            yield error(devices.shortage(launch, machine, count, claims), "Stop a run, or use other hosts.")
            continue
        for card in devices.cards_on(launch, machine, free[:count]):
            name = f"device {card.index} of {machine.name}"
            if card.health != "OK":
                yield warning(f"{name} reports its health as {card.health}", "Use another host.")
            elif devices.is_used(card) and (card.free_gib or 0) < needed:
                message = (
                    f"{name} has only {card.free_gib:.1f} GiB free, and the launch takes about {needed:.1f}"
                )
                yield warning(message, "End the other processes there, or use another host.")
                break
