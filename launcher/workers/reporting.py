"""What a worker tells the launcher: one JSON event a line, and its last words."""

import json
import os
import sys
from collections.abc import Callable

from job_file import Job, WorkerError, read_job


def emit(event: str, **fields: object) -> None:
    # One write, because every rank shares the pipe.
    sys.stdout.write(f"@launch {json.dumps({'event': event, **fields})}\n")
    sys.stdout.flush()


def phase(name: str) -> None:
    """Announce a phase once on each node."""
    if os.environ.get("LOCAL_RANK", "0") == "0":
        emit("phase", name=name)


def versions(*packages: str) -> None:
    """Report the versions of those packages that this run has imported."""
    if os.environ.get("RANK", "0") == "0":
        imported = [name for name in packages if name in sys.modules]
        emit("versions", **{name: str(getattr(sys.modules[name], "__version__", "")) for name in imported})


def run_from_command_line(run: Callable[[Job], None]) -> None:
    try:
        if len(sys.argv) < 2:
            raise WorkerError(f"usage: torchrun ... {sys.argv[0]} job.json")
        run(read_job(sys.argv[-1]))
    except WorkerError as error:
        sys.stderr.write(f"WorkerError: {error}\n")
        sys.exit(1)
