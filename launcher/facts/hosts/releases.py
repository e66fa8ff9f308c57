"""What the engine's interpreter holds on each host."""

from collections.abc import Iterable

from msgspec.structs import replace

from launcher.core.launch import Launch
from launcher.core.versions import Installed
from launcher.facts.containers import asking_site, image_runs
from launcher.facts.hosts.shell import side_by_side
from launcher.facts.installed import installed_in


def installed_on(launch: Launch, hosts: Iterable[str]) -> dict[str, Installed]:
    """Without the hosts that cannot run its image."""
    spec = replace(launch.spec, cluster=replace(launch.spec.cluster, hosts=tuple(hosts)))

    def installed(node: int) -> Installed | None:
        if not image_runs(spec, node):
            return None
        return installed_in(spec.engine.python, launch.backend.packages(spec), asking_site(spec, node))

    found = side_by_side(installed, range(len(spec.cluster.hosts)))
    return {host: one for host, one in zip(spec.cluster.hosts, found, strict=True) if one}
