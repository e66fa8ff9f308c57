"""A plan is plain data. A dry run prints the very object that a real run executes."""

from msgspec import Struct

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
    """Ready once it answers a request. A plan without one is done when its processes exit."""

    host: str
    port: int
    model: str  # the name that requests must carry


class Plan(Struct, frozen=True):
    processes: tuple[Process, ...]
    files: dict[str, str] = {}  # written into the run folder first
    ranks: tuple[Rank, ...] = ()
    server: Server | None = None
    submit: tuple[str, ...] | None = None  # the command that hands the files to a scheduler
