"""What the job reads from the run folder's nodes.json."""

from itertools import islice
from pathlib import Path

import msgspec

from launcher.core.plan import Plan, Process, Role, Server
from launcher.core.platforms import PLATFORMS
from launcher.schedulers.placed import NODES_FILE

FREE_PORT = "@PORT@"  # for the rendezvous


class Nodes(msgspec.Struct, frozen=True):
    processes: tuple[Process, ...]
    keys: tuple[str, ...]  # the variables that hold secrets. The nodes inherit them
    interface: str | None
    head: str | None
    serves: bool
    grace: float
    platform: str
    devices: int  # of the fullest node
    keeps_key: bool
    port: int | None  # the user's
    usual_port: int | None
    drains: bool = False
    detached: bool = False
    scheme: str = "http"
    roles: tuple[tuple[str, int, Server | None], ...] = ()  # each with the number of its processes
    mounted: tuple[str, ...] = ()  # the sources in container.mounts
    images: tuple[str, ...] = ()  # as the runtime spells them
    ports: tuple[int, ...] = ()  # the block of the engines behind a router
    moved: tuple[Process, ...] = ()  # the processes with another block, where the job may choose it

    @property
    def count(self) -> int:
        return max(process.node for process in self.processes) + 1

    @property
    def positions(self) -> int:
        """How many of a node's devices the engines behind a router count through."""
        lists = (one.env.get(PLATFORMS[self.platform].visible_variable, "") for one in self.processes)
        return max([self.devices, *(int(n) + 1 for n in ",".join(lists).split(",") if n.isdecimal())])

    @property
    def servers(self) -> list[Server]:
        """The one for clients is last."""
        return [server for _, _, server in self.roles if server]

    def plan_of(self, processes: list[Process]) -> Plan:
        rest = iter(processes)
        return Plan(tuple(Role(name, tuple(islice(rest, n)), server=one) for name, n, one in self.roles))


def read_nodes(folder: Path) -> Nodes:
    return msgspec.json.decode((folder / NODES_FILE).read_bytes(), type=Nodes)
