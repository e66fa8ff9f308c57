"""All that a run's engines have printed, over restarts, and what they print from now on."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from launcher.core.errors import UsageError
from launcher.core.log_file import CRASH_FOLDER, LogReader
from launcher.runs.records import SWEEP_RECORD
from launcher.runs.services.control import Found, is_up
from launcher.runs.services.index import handle_of, named
from launcher.schedulers import LOG_FILE
from launcher.schedulers.dispatch import scheduler_named

READ_SECONDS = 0.2
ASK_SECONDS = 5.0  # between questions to a scheduler, which others share


def log_of(found: Found, follow: bool) -> Iterator[bytes]:
    folder, service = found
    if (folder / SWEEP_RECORD).is_file():
        raise UsageError(f"{folder} is a sweep. Name one of its points, such as {folder / '0000'}.")
    if service and service.outlives and not service.is_followed and (handle := handle_of(service)):
        own = getattr(scheduler_named(handle.scheduler), "logs", None)
        if own and is_up(found):
            yield from (line.encode(errors="replace") for line in own(handle, folder, follow))
            return
    if not folder.is_dir():
        raise UsageError(f"its run folder {folder} has been moved or deleted, and the log with it")
    yield from _from_files(found, follow)


def _from_files(found: Found, follow: bool) -> Iterator[bytes]:
    reader: LogReader | None = None
    crashes_read, ask_at, last_round = 0, 0.0, not follow
    try:
        while True:
            found = _where_it_is(found)
            if follow and time.monotonic() >= ask_at:
                last_round = not is_up(found)
                asks_scheduler = not (found.service and found.service.is_followed)
                ask_at = time.monotonic() + ASK_SECONDS * asks_scheduler
            # The log that we hold may have become a crash's. Any later crash comes before the new log.
            for number, path in [*_crash_logs(found.folder, crashes_read), (0, found.folder / LOG_FILE)]:
                with suppress(FileNotFoundError):
                    if not (reader and reader.is_at(path)):
                        if reader and not crashes_read < number and _crash_logs(found.folder, crashes_read):
                            break  # it has crashed just now
                        following = LogReader(path)
                        if reader:
                            yield from reader.new_chunks()
                            reader.file.close()
                        reader = following
                    yield from reader.new_chunks()
                crashes_read = max(crashes_read, number)
            if last_round:
                return
            time.sleep(READ_SECONDS)
    finally:
        if reader:
            reader.file.close()


def _crash_logs(folder: Path, after: int) -> list[tuple[int, Path]]:
    paths = (path for path in (folder / CRASH_FOLDER).glob("*.txt") if path.stem.isdecimal())
    return sorted((int(path.stem), path) for path in paths if int(path.stem) > after)


def _where_it_is(found: Found) -> Found:
    """Its supervisor follows a folder that is moved."""
    if found.service is None or found.folder.is_dir():
        return found
    same = (one for one in named(found.service.name) if one.since == found.service.since)
    return next((Found(Path(one.folder), one) for one in same), found)
