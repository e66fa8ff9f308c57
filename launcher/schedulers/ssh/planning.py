"""A plan's processes on their hosts, before and after the hosts have said what they have."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from launcher.core.command import EVERYWHERE
from launcher.core.launch import Launch
from launcher.core.plan import ADDRESS, HEAD, INTERFACE, Plan, Process, Role, node_marker
from launcher.core.site import host_of
from launcher.core.spec import Serve
from launcher.schedulers import node
from launcher.schedulers.placed import placed_plan, with_flag_value

THREADS = "OMP_NUM_THREADS"


def listening_host(launch: Launch) -> str:
    """The default stands for node 0's address. Where the user typed it, the spec says localhost."""
    host = launch.spec.serve.host
    return {Serve().host: HEAD, "localhost": Serve().host}.get(host, host)


def on_hosts(launch: Launch) -> Plan:
    """Unless the user lists the devices, each node's count from 0 until its free ones are known."""
    placed, variable = placed_plan(launch, host=listening_host(launch)), launch.platform.visible_variable

    def on_host(process: Process) -> Process:
        ids = ",".join(launch.hardware.ids[: launch.ranks_per_node])
        devices = {variable: ids} if variable and not launch.roles else {}
        return replace(process, env=devices | process.env, site=host_of(launch.spec, process.node))

    engines = tuple(map(_on_its_address, placed.engines if launch.roles else ()))
    return replace(placed, roles=engines + placed.roles[len(engines) :]).with_processes(on_host)


def _on_its_address(engine: Role) -> Role:
    """Only the router needs to reach it, so it is kept off the host's other networks."""
    if not engine.server or engine.server.host not in EVERYWHERE:
        return engine
    host = node_marker(engine.server.node)
    processes = (replace(one, argv=with_flag_value(one.argv, ["--host"], host)) for one in engine.processes)
    return replace(engine, processes=tuple(processes), server=replace(engine.server, host=host))


def with_addresses(plan: Plan, nodes: Sequence[tuple[str, str]]) -> Plan:
    """`nodes` holds each one's address and interface."""
    shared = {HEAD: nodes[0][0]} | node.node_markers([address for address, _ in nodes])

    def filled(process: Process) -> Process:
        address, interface = nodes[process.node]
        values = shared | {ADDRESS: address, INTERFACE: interface}
        argv, env = node.filled({"argv": process.argv, "env": process.env}, values)
        return replace(process, argv=tuple(argv), env=env)

    def listening(role: Role) -> Role:
        server = role.server
        return replace(role, server=server and replace(server, host=node.fill(server.host, shared)))

    return replace(plan, roles=tuple(map(listening, plan.with_processes(filled).roles)))


def devices_on(plan: Plan, variable: str, number: int) -> list[str]:
    """The ids that a node's processes name."""
    listed = (process.env.get(variable, "") for process in plan.processes if process.node == number)
    return list(dict.fromkeys(one for text in listed for one in text.split(",") if one))


def with_devices(plan: Plan, variable: str, chosen: Sequence[dict[str, str]]) -> Plan:
    """`chosen` holds, for each node, the device that takes the place of each id."""

    def moved(process: Process) -> Process:
        if not (listed := process.env.get(variable)):
            return process
        ids = ",".join(chosen[process.node].get(one, one) for one in listed.split(","))
        return replace(process, env=process.env | {variable: ids})

    def ranked(role: Role) -> Role:
        ranks = (replace(one, device=chosen[one.node].get(one.device, one.device)) for one in role.ranks)
        return replace(role, ranks=tuple(ranks))

    return replace(plan, roles=tuple(map(ranked, plan.with_processes(moved).roles)))


def with_threads(launch: Launch, plan: Plan, machines: Sequence[tuple[str, int]]) -> Plan:
    """Ranks on the CPU share their machine's cores. `machines` holds each node's identity and cores."""
    specs = (launch.spec, *(role.spec for role in launch.roles.values()))
    if launch.platform.has_devices or any(THREADS in spec.env for spec in specs):
        return plan
    ranks = Counter(machines[rank.node][0] for rank in plan.ranks)

    def sharing(process: Process) -> Process:
        machine, cores = machines[process.node]
        threads = str(max(1, cores // max(1, ranks[machine])))
        return replace(process, env=process.env | {THREADS: threads}) if THREADS in process.env else process

    return plan.with_processes(sharing)
