"""A plan is plain data. A dry run prints the very object that a real run executes."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

DEFAULT_PORT = 8000
# A multi-node plan holds these where the scheduler must fill in what only the node knows.
HEAD = "@HEAD@"
ADDRESS = "@ADDRESS@"
INTERFACE = "@INTERFACE@"


class Process(Struct, frozen=True):
    """One command. It starts in the run folder, with `env` on top of the caller's environment."""

    node: int
    argv: tuple[str, ...]
    env: dict[str, str]


class Rank(Struct, frozen=True):
    rank: int
    node: int
    device: str
    place: dict[str, int]  # the rank's index along each axis in use
    stage: str | None = None


class Server(Struct, frozen=True):
    """Ready once it answers a request."""

    host: str
    port: int
    model: str  # the name that requests must carry


class Role(Struct, frozen=True):
    """The processes that do one job, on one node or several."""

    name: str  # "server" or "worker"
    processes: tuple[Process, ...]
    ranks: tuple[Rank, ...] = ()
    server: Server | None = None  # how to tell that it is ready. Without one, it is done when it exits


class Plan(Struct, frozen=True):
    roles: tuple[Role, ...]
    files: dict[str, str] = {}  # written into the run folder first
    submit: tuple[str, ...] | None = None  # the command that hands the files to a scheduler

    @property
    def role(self) -> Role:
        """For code that can handle only one. A second role raises here, and is never dropped."""
        (only,) = self.roles
        return only

    @property
    def processes(self) -> tuple[Process, ...]:
        return tuple(process for role in self.roles for process in role.processes)

    @property
    def ranks(self) -> tuple[Rank, ...]:
        return tuple(rank for role in self.roles for rank in role.ranks)

    @property
    def server(self) -> Server | None:
        return self.role.server

    def with_processes(self, change: Callable[[Process], Process]) -> "Plan":
        roles = (replace(role, processes=tuple(map(change, role.processes))) for role in self.roles)
        return replace(self, roles=tuple(roles))

    def document(self) -> dict[str, object]:
        """Its form in JSON. Each process and rank stands once, in the order of the roles."""
        roles = [
            {"name": one.name, "processes": len(one.processes), "server": one.server} for one in self.roles
        ]
        fields = ("processes", "files", "ranks", "server", "submit")
        return {name: getattr(self, name) for name in fields} | {"roles": roles}
