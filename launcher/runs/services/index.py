"""Change and search the index of runs that are up. See `facts/services.py` for its form."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from launcher.core.files import write_atomically
from launcher.facts.services import LOCK_FILE, NAME, Service, index_folder, read_service, this_host
from launcher.schedulers.dispatch import handle_in, scheduler_named
from launcher.schedulers.interface import Handle

ENDED = "ended"  # beside a machine's entries: the last run of each name, for `logs` and a second `stop`
MOST_ENDED = 200


class Glance(NamedTuple):
    state: str  # loading, ready, restarting, running, stopping, unknown or "waiting: WHY"
    url: str | None = None  # where only the scheduler knows it


@contextmanager
def locked(machine: Path) -> Iterator[None]:
    machine.mkdir(exist_ok=True)
    with (machine / LOCK_FILE).open("a") as lock:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def write_service(path: Path, service: Service) -> None:
    write_atomically(path, msgspec.json.encode(service))


def holds(path: Path, service: Service) -> bool:
    """Whether the entry is this run's, and not a later one's of the same name."""
    found = read_service(path)
    return found is not None and found.since == service.since


def retire(path: Path, service: Service) -> None:
    ended = path.parent / ENDED
    with suppress(OSError), locked(path.parent):
        if holds(path, service):
            path.unlink()
            ended.mkdir(exist_ok=True)
            write_service(ended / path.name, replace(service, record=None))
            for old in sorted(ended.iterdir(), key=lambda one: one.stat().st_mtime)[:-MOST_ENDED]:
                old.unlink()


def entries(pattern: str = "*.json") -> list[tuple[Path, Service]]:
    """Of every machine: this one's first, and then the newest."""
    try:
        paths = list(index_folder().glob(f"*/{pattern}"))
    except OSError:
        return []
    found = [(path, service) for path in paths if (service := read_service(path))]
    return sorted(found, key=lambda one: (one[1].host != this_host(), -one[1].since))


def named(name: str, ended: bool = False) -> list[Service]:
    pattern = f"{ENDED}/{name}.json" if ended else f"{name}.json"
    return [service for _, service in entries(pattern)] if NAME.fullmatch(name) else []


def handle_of(service: Service) -> Handle | None:
    with suppress(msgspec.ValidationError):
        return handle_in(Path(service.folder)) or msgspec.convert(service.handle, Handle)
    return None


def glance(service: Service) -> Glance | None:
    """How the run stands now. None once it has ended."""
    if service.is_followed:
        return Glance(service.state)
    if not service.outlives or (handle := handle_of(service)) is None:
        return None
    scheduler, folder = scheduler_named(handle.scheduler), Path(service.folder)
    state = scheduler.state(handle, folder)
    if state not in ("planned", "running"):
        return Glance(state) if state == "unknown" else None
    condition, url = (getattr(scheduler, name, None) for name in ("condition", "url"))
    return Glance(condition(handle, folder) if condition else state, url(handle, folder) if url else None)
