"""A user's index of the runs that are up: a file for each name, in a folder for each machine.

Machines may share a home folder, so only a run's own machine can tell that its launcher has gone.
"""

import fcntl
import os
import re
import socket
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

LONGEST_NAME = 63
NAME = re.compile(rf"[A-Za-z0-9][A-Za-z0-9._-]{{0,{LONGEST_NAME - 1}}}")
SERVICE_FILE = "service.json"  # in the run folder: its entry, without the record
LOCK_FILE = ".lock"


class Owner(Struct, frozen=True):
    """The process that follows a run. No other has the same fields, even one that reuses its id."""

    pid: int
    started: str  # in clock ticks since the boot, which setting the clock does not change
    boot: str
    namespace: str  # a container counts processes in its own way

    @classmethod
    def of(cls, pid: int) -> "Owner | None":
        if not Path("/proc/self/stat").exists():
            return cls._without_proc(pid)
        try:
            state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        except (OSError, ValueError):
            return None
        boot = namespace = ""
        with suppress(OSError):
            boot = Path("/proc/sys/kernel/random/boot_id").read_text("ascii").strip()
            namespace = str(Path("/proc/self/ns/pid").readlink())
        return None if state == b"Z" else cls(pid, fields[18].decode(), boot or this_host(), namespace)

    @classmethod
    def _without_proc(cls, pid: int) -> "Owner | None":
        import psutil

        with suppress(psutil.Error):
            return cls(pid, str(psutil.Process(pid).create_time()), this_host(), "")
        return None

    @classmethod
    def this(cls) -> "Owner":
        found = cls.of(os.getpid())
        assert found
        return found

    @property
    def is_in_sight(self) -> bool:
        """Whether its id means the same process here."""
        this = Owner.this()
        return (self.boot, self.namespace) == (this.boot, this.namespace)

    @property
    def is_alive(self) -> bool:
        return Owner.of(self.pid) == self


class Service(Struct, frozen=True):
    name: str
    folder: str
    host: str
    since: float
    owner: Owner | None  # None once a job is left to its scheduler
    stop_by: Literal["signal", "file"]  # a program that uses the API must not get our signal
    grace: float  # the seconds that its engine may take to stop
    outlives: bool = False  # its job goes on without the owner
    state: str = "loading"
    handle: dict[str, Any] | None = None
    record: dict[str, Any] | None = None  # so that `ps` needs no run folder

    @property
    def is_followed(self) -> bool:
        if self.owner is None:
            return False
        return self.owner.is_alive if self.owner.is_in_sight else is_owned(Path(self.folder))


def is_owned(folder: Path) -> bool:
    """Whether a launcher holds the folder's lock."""
    with suppress(OSError), (folder / LOCK_FILE).open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def this_host() -> str:
    return socket.gethostname()


def as_name(text: str, longest: int = LONGEST_NAME) -> str:
    return re.sub(r"[^A-Za-z0-9._-]+", "-", text).lstrip("._-")[:longest].rstrip("._-") or "server"


def index_folder() -> Path:
    """Under XDG_STATE_HOME, or in /tmp for a user whose home cannot be written. Raises OSError."""
    state = os.environ.get("XDG_STATE_HOME", "")
    with suppress(OSError, RuntimeError):
        usual = (Path(state) if state.startswith("/") else Path.home() / ".local/state") / "launch/services"
        usual.mkdir(0o700, parents=True, exist_ok=True)
        if os.access(usual, os.W_OK):
            return usual
    spare = Path(os.environ.get("TMPDIR") or "/tmp", f"launch-services-{os.getuid()}")
    spare.mkdir(0o700, exist_ok=True)
    found = spare.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o022:
        raise PermissionError(f"{spare} is not this user's own")
    return spare


def entry_path(name: str) -> Path:
    return index_folder() / as_name(this_host(), 200) / f"{name}.json"


def read_service(path: Path) -> Service | None:
    with suppress(OSError, msgspec.DecodeError, UnicodeError, RecursionError):
        return msgspec.json.decode(path.read_bytes(), type=Service)
    return None


def holder_of(name: str) -> Service | None:
    """The run that has this name on this machine, if a launcher follows it."""
    with suppress(OSError):
        if NAME.fullmatch(name) and (found := read_service(entry_path(name))) and found.is_followed:
            return found
    return None


def name_in(folder: Path) -> str | None:
    service = read_service(folder / SERVICE_FILE)
    return service.name if service else None
