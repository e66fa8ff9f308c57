"""A plan is plain data. A dry run prints the very object that a real run executes."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from launcher.core.site import Site
from launcher.core.spec import RunSpec

DEFAULT_PORT = 8000
# A multi-node plan holds these where the scheduler must fill in what only the node knows.
HEAD = "@HEAD@"
ADDRESS = "@ADDRESS@"
INTERFACE = "@INTERFACE@"
ROUTER = "router"


def node_marker(node: int) -> str:
    """Stands for that node's address, as a whole word, a flag's whole value or the host of a URL."""
    return f"@NODE{node}@"


def base_url(host: str, port: int, spec: RunSpec) -> str:
    scheme = "https" if "ssl-certfile" in spec.engine.args else "http"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"


class Process(Struct, frozen=True):
    """One command. It starts in the run folder, with `env` on top of the caller's environment."""

    node: int
    argv: tuple[str, ...]
    env: dict[str, str]
    site: Site = Site()

    @property
    def command(self) -> tuple[str, ...]:
        """As one would type it on its node."""
        return (*self.site.container, *self.argv)

    def document(self) -> dict[str, object]:
        host = {"host": self.site.host} if self.site.host else {}
        return {"node": self.node, "argv": self.command, "env": self.env} | host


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
    node: int = 0


class Role(Struct, frozen=True):
    """One engine, or the router: the processes that do one job, on one node or several."""

    name: str  # server, worker, prefill, decode or router. Replicas share a name
    processes: tuple[Process, ...]  # the one that listens is first
    ranks: tuple[Rank, ...] = ()
    server: Server | None = None  # how to tell that it is ready. Without one, it is done when it exits


class Plan(Struct, frozen=True):
    roles: tuple[Role, ...]  # a router is last
    files: dict[str, str] = {}  # written into the run folder first
    submit: tuple[str, ...] | None = None  # the command that hands the files to a scheduler
    ports: tuple[int, ...] = ()  # those that the engines behind a router take, from `router.first_port`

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
        """The one for clients."""
        return self.roles[-1].server

    @property
    def engines(self) -> tuple[Role, ...]:
        return tuple(role for role in self.roles if role.name != ROUTER)

    def name_of(self, role: Role) -> str:
        """An engine's has its number among the replicas, as in "decode 1"."""
        alike = [id(one) for one in self.roles if one.name == role.name]
        return role.name if role.name == ROUTER else f"{role.name} {alike.index(id(role))}"

    def with_processes(self, change: Callable[[Process], Process]) -> "Plan":
        roles = (replace(role, processes=tuple(map(change, role.processes))) for role in self.roles)
        return replace(self, roles=tuple(roles))

    def document(self) -> dict[str, object]:
        """Its form in JSON. Each process and rank stands once, in the order of the roles."""
        roles = [
            {"name": one.name, "processes": len(one.processes), "server": one.server} for one in self.roles
        ]
        fields = {name: getattr(self, name) for name in ("files", "ranks", "server", "submit")}
        return {"processes": [one.document() for one in self.processes], **fields, "roles": roles}
