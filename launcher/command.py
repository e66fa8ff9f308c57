"""A command that the user already has, and what a backend reads from it."""

from pathlib import Path
from typing import Any

from msgspec import Struct

# Stands inside a word or value for the part that only running the script would reveal.
UNKNOWN = "<unknown>"
ANY_VARIABLE = "*"
# Ends a note about a value that was assumed, and that may well be another.
DOUBTED = ", though a file that was not read may set it"


class Command(Struct, frozen=True):
    argv: tuple[str, ...]
    env: dict[str, str] = {}
    files: dict[str, str] = {}  # what the script itself writes, by name
    folder: Path = Path()  # where relative names are looked up
    line: int = 1
    notes: tuple[str, ...] = ()
    versions: dict[str, str] = {}  # from an image's tag, by `versions` key
    host_names: dict[str, str] = {}  # for each path mounted into a container, its folder's name outside
    env_unread: bool = False  # a file that was not found may have set any other variable


class Written(Struct, frozen=True):
    """What a pasted command says that a spec would derive or has no key for."""

    tool: str  # "vllm", "vllm-omni", "api_server", "xdit" or "torchrun"
    flags: dict[str, Any] = {}  # every engine flag as parsed, before any moved into the spec
    words: tuple[str, ...] = ()  # the engine's arguments as typed
    script: str | None = None  # what torchrun starts
    processes: int | None = None  # per node
    nodes: int | None = None
    notes: tuple[str, ...] = ()  # what could not be read
    problems: tuple[str, ...] = ()  # faults met while reading that certainly stop the engine
    complete: bool = True  # False when something unread could change the verdict
    unknown_env: tuple[str, ...] = ()  # variables whose value is not known, or ANY_VARIABLE


class Reading(Struct, frozen=True):
    config: dict[str, Any]  # nested like a RunSpec, with only what the command decides
    written: Written
