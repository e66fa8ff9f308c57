"""List the runs that are up, find one by its name or folder, and stop it."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from launcher.core.errors import RunError, UsageError, nearest
from launcher.facts.services import SERVICE_FILE, Service, is_owned, read_service, this_host
from launcher.runs.records import RUN_RECORD, SWEEP_RECORD, mark_interrupted
from launcher.runs.services.index import entries, glance, handle_of, named, retire
from launcher.runs.services.listing import STOP_FILE
from launcher.schedulers import LOG_FILE
from launcher.schedulers.dispatch import handle_in, scheduler_named

MOST_ASKED_AT_ONCE = 8
SPARE_SECONDS = 90  # on top of the engine's grace, before a supervisor that has not ended is killed


class Found(NamedTuple):
    folder: Path
    service: Service | None  # a run of an older release has none


def live_runs() -> list[dict[str, Any]]:
    """Their records, oldest first, each with its state. Drops the entries of runs that have ended."""
    listed, live = sorted(entries(), key=lambda one: one[1].since), []
    with ThreadPoolExecutor(MOST_ASKED_AT_ONCE) as threads:
        glances = list(threads.map(glance, (service for _, service in listed)))
    for (path, service), now in zip(listed, glances, strict=True):
        if now and service.record:
            live.append(
                service.record
                | {
                    "status": "planned"
                    if now.state.startswith("waiting") and not service.owner
                    else "running",
                    "dir": service.folder,
                    "url": now.url or service.record.get("url"),
                    "name": service.name,
                    "state": now.state,
                    "host": service.host,
                    "age_seconds": max(0, round(time.time() - service.since)),
                }
            )
        elif not now and (service.host == this_host() or not service.owner):
            retire(path, service)
    return live


def find(word: str, output: Path) -> Found:
    """A run that is up by its name, else a folder, else the last run that had the name."""
    listed = named(word)
    if service := next(filter(glance, listed), None):
        return Found(Path(service.folder), service)
    with suppress(OSError, ValueError):
        for folder in (Path(word).resolve(), (output / word).resolve()):
            if word and (found := _in_folder(folder)):
                return found
    if service := next(iter(listed + named(word, ended=True)), None):
        return Found(Path(service.folder), service)
    names = [service.name for _, service in entries()]
    hint = nearest(word, names) if names else "Nothing is up."
    raise UsageError(f"{word} is neither a run's name nor a run folder. {hint}")


def _in_folder(folder: Path) -> Found | None:
    if service := read_service(folder / SERVICE_FILE):
        return Found(folder, service)
    if (folder / LOG_FILE).is_symlink() and (folder.parent / SWEEP_RECORD).is_file():
        shared = (folder / LOG_FILE).resolve().parent  # the point that started their engine
        return Found(shared, read_service(shared / SERVICE_FILE))
    if (folder / RUN_RECORD).is_file() or (folder / SWEEP_RECORD).is_file():
        return Found(folder, None)
    deleted = (service for _, service in entries() + entries("ended/*.json") if service.folder == str(folder))
    return next((Found(folder, service) for service in deleted), None)


def is_up(found: Found) -> bool:
    if found.service:
        latest = read_service(found.folder / SERVICE_FILE) or _listed(found.service)
        return latest is not None and glance(replace(latest, folder=str(found.folder))) is not None
    handle = handle_in(found.folder)
    state = handle and scheduler_named(handle.scheduler).state(handle, found.folder)
    return is_owned(found.folder) or state in ("planned", "running")


def _listed(service: Service) -> Service | None:
    return next((one for one in named(service.name) if one.since == service.since), None)


def stop_run(found: Found) -> bool:
    """Stop it and wait for that. Gives whether it was still up."""
    folder, service = found
    if (folder / SWEEP_RECORD).is_file():
        return _stop_sweep(folder)
    was_up = is_up(found)
    if service and service.is_followed:
        _end_supervisor(found, service)  # first, or it would take the engine's end for a crash
    # Whatever a supervisor that was killed has left, or a job that never had one.
    handle = handle_in(folder) or (service and handle_of(_listed(service) or service))
    if handle and (service is None or service.owner or service.outlives):
        scheduler_named(handle.scheduler).stop(handle, folder)
    if not is_owned(folder):
        mark_interrupted(folder)
    for path, listed in entries(f"{service.name}.json") if service else ():
        if service and listed.since == service.since:
            retire(path, replace(listed, owner=None, outlives=False))
    return was_up


def _stop_sweep(folder: Path) -> bool:
    """Stopping a point that a launcher follows ends its sweep. That may be between two points just now."""
    deadline, was_up = time.monotonic() + SPARE_SECONDS, is_owned(folder)
    while True:
        for point in filter(None, map(_in_folder, sorted(folder.glob("[0-9]*/")))):
            if is_up(point):
                was_up |= stop_run(point)
        if not is_owned(folder):
            return was_up
        if time.monotonic() > deadline:
            raise RunError("its launcher has not ended")
        time.sleep(0.2)


def _end_supervisor(found: Found, service: Service) -> None:
    owner = service.owner
    assert owner
    if not owner.is_in_sight:
        where = service.host if service.host != this_host() else f"{service.host}, in another container"
        raise RunError(f"{service.name} was started on {where}, so stop it there")

    def has_ended(seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while owner.is_alive and (service.stop_by == "signal" or is_up(found)):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        return True

    def send(number: int) -> None:
        with suppress(ProcessLookupError):
            if owner.is_alive:
                os.kill(owner.pid, number)

    if service.stop_by == "signal":
        send(signal.SIGTERM)
        send(signal.SIGCONT)  # it may be suspended, as by Ctrl-Z
    else:
        listed = (path for path, one in entries(f"{service.name}.json") if one.since == service.since)
        place = next((path.with_suffix(STOP_FILE) for path in listed), found.folder / STOP_FILE)
        place.write_text(str(service.since), "ascii")
    if not has_ended(service.grace + SPARE_SECONDS) and service.stop_by == "signal":
        send(signal.SIGKILL)
    if not has_ended(10):
        raise RunError(f"the process that follows {service.name} (pid {owner.pid}) has not let go of it")
