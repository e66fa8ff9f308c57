"""Which image a launch runs on which machine."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from launcher.core.launch import Launch
from launcher.core.plan import ROUTER
from launcher.core.site import Site, host_of
from launcher.core.spec import RunSpec
from launcher.facts.images import image_of

T = TypeVar("T")


class Use(NamedTuple):
    """An image on a node."""

    spec: RunSpec
    node: int
    image: str
    role: str

    @property
    def host(self) -> Site:
        return host_of(self.spec, self.node)

    @property
    def where(self) -> str:
        return f"on {self.host.host or 'this machine'}"


def uses(launch: Launch) -> list[Use]:
    """Without ssh, only this machine can be asked."""
    places = [(node, "") for node in range(launch.spec.platform.nodes)]
    if launch.roles:
        places = [*((node, seat.role) for seat in launch.seats for node in seat.nodes), (0, ROUTER)]
    found: dict[tuple[int, str], Use] = {}
    for node, role in places:
        if launch.spec.scheduler != "ssh" or node >= len(launch.spec.cluster.hosts):
            node = 0
        if image := image_of(launch, role):
            found.setdefault((node, image), Use(launch.spec, node, image, role))
    return list(found.values())


def each_use(launch: Launch, question: Callable[[Use], T]) -> Iterator[tuple[Use, T]]:
    every = uses(launch)
    if len(every) < 2 or launch.mode != "run":
        return ((use, question(use)) for use in every)
    from launcher.facts.hosts.shell import side_by_side

    return zip(every, side_by_side(question, every), strict=True)
