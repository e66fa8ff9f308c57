"""Whether the hosts of scheduler=ssh hold the same releases."""

from collections.abc import Iterator

from launcher.core.findings import Report, error, warning
from launcher.core.launch import Launch
from launcher.core.releases import pip_name
from launcher.rules.base import Topic
from launcher.rules.ssh import by_value, hosts_answer

COMPANIONS = ("torch", "torch_npu", "transformers")

rule = Topic(topic="ssh hosts", kind="own", schedulers=("ssh",))


@rule("ssh-releases", whole=True)
def ssh_releases(launch: Launch) -> Iterator[Report]:
    """Every host needs the engine at engine.python. The launch is judged by the releases on node 0.

    The ranks of one engine exchange pickled objects and must run the same collectives, so its nodes need the
    same release of the engine and of torch. Other differences only warn.
    """
    if not hosts_answer(launch):
        return
    hosts = launch.spec.cluster.hosts
    if not launch.roles:
        yield from _release_reports(launch, [hosts])
    for name, role in launch.roles.items():
        nodes = [seat.nodes for seat in launch.seats if seat.role == name]
        yield from _release_reports(role, [hosts[one.start : one.stop] for one in nodes])


def _release_reports(launch: Launch, engines: list[tuple[str, ...]]) -> Iterator[Report]:
    """`engines` holds the hosts of each."""
    from launcher.facts.hosts.releases import installed_on

    found = installed_on(launch, dict.fromkeys(host for hosts in engines for host in hosts))
    packages = launch.backend.packages(launch.spec)
    for host, installed in found.items():
        if host in launch.spec.cluster.hosts[:1]:
            continue  # the rules for any machine judge it
        if installed.problem:
            yield error(installed.problem, "Install the engine on every host, at the same engine.python.")
        elif missing := [pip_name(name) for name in packages if name not in installed.packages]:
            yield error(f"on {host}, {launch.python} lacks {', '.join(missing)}", "Install it on every host.")
        elif unfit := installed.unfit_for(launch.platform.name, packages[0]):
            yield error(f"on {host}, {launch.python} holds {unfit}", "Install the same build on every host.")
    for name in dict.fromkeys((*packages, *COMPANIONS)):
        releases = {host: one.packages[name] for host, one in found.items() if name in one.packages}
        if len(set(releases.values())) > 1:
            public = [
                {releases[host].partition("+")[0] for host in one if host in releases} for one in engines
            ]
            must_agree = name != "transformers" and any(len(one) > 1 for one in public)
            yield (error if must_agree else warning)(
                f"the hosts' releases of {pip_name(name)} differ: {by_value(releases)}",
                "Install the same release on every host, or use one engine.image.",
            )
