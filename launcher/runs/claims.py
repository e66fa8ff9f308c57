"""The devices and ports that a launch holds on this machine, against other launches."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from launcher.core.claims import Claim, held, holding, port_holder, turn
from launcher.core.findings import Finding, Report
from launcher.core.launch import Launch
from launcher.core.spec import RunSpec
from launcher.facts.ports import free_port, port_problem
from launcher.facts.services import name_in
from launcher.facts.taken import cards_of, claim_of, devices_of, listens, port_of, ports_of, starts_here
from launcher.facts.vacancies import best_devices, holders_of, kind_of, pool_of
from launcher.judge.placing import on_devices, on_free_ports, with_port
from launcher.rules.claims import shortage
from launcher.rules.serving import port_refusal
from launcher.runs.run import Refusal


@contextmanager
def claimed(
    launch: Launch, folder: Path, *, asked: RunSpec | None = None, ignore: Collection[str] = ()
) -> Iterator[Launch]:
    """The launch on what it now holds. A changed one is planned again.

    Another launch may have come since the verdict. What `asked` leaves open is then chosen again.
    """
    with ExitStack() as kept:
        if starts_here(launch):
            cards_of(launch)  # the tool can take seconds, which no other launch should wait for
            with turn():
                claims, asked = held(), asked or launch.spec
                launch = _with_ports(launch, asked, claims, "port-busy" in ignore)
                launch = _with_devices(launch, asked, claims, "devices-busy" in ignore)
                kept.enter_context(holding(claim_of(launch, name_in(folder) or str(folder), str(folder))))
        yield launch


def _with_ports(launch: Launch, asked: RunSpec, claims: list[Claim], ignored: bool) -> Launch:
    host = launch.spec.serve.host
    if listens(launch) and port_of(launch) is None:
        ports = iter(free_port, None)
        launch = with_port(launch, next(port for port in ports if not port_holder(claims, host, port)))
    launch = on_free_ports(launch, asked, claims, port_problem)
    for key, address, port in () if ignored else ports_of(launch):
        if holder := port_holder(claims, address, port):
            raise _refusal("port-busy", port_refusal(key, address, port, holder, None))
    return launch


def _with_devices(launch: Launch, asked: RunSpec, claims: list[Claim], ignored: bool) -> Launch:
    if not holders_of(launch, own := devices_of(launch), claims):
        return launch
    pool = pool_of(launch, asked)
    chosen = best_devices(launch, pool, claims)
    # The verdict holds only for devices of the kind that it saw.
    if chosen and (chosen == own or kind_of(launch, chosen[0]) == kind_of(launch, own[0])):
        return on_devices(launch, pool, chosen, claims)
    if ignored:
        return launch
    raise _refusal("devices-busy", shortage(launch, pool.ids, claims))


def _refusal(code: str, report: Report) -> Refusal:
    return Refusal(Finding(code, "error", report.message, report.fix))
