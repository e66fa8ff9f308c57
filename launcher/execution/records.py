"""Run folders and sweep folders: creating them, writing their records and reading them back."""

import fcntl
import json
import platform
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from launcher.errors import UsageError
from launcher.execution.run import Run
from launcher.files import write_atomically
from launcher.judge import Judgement, Policy
from launcher.resolve import anchored
from launcher.schedulers.slurm.status import detached_fields

FORMAT = 1
RUN_RECORD = "run.json"
SWEEP_RECORD = "sweep.json"
LOCK_FILE = ".lock"
NEEDED_KEYS = {
    RUN_RECORD: ("status", "overrides", "asked", "policy", "spec", "outputs", "metrics", "environment"),
    SWEEP_RECORD: ("points", "policy", "overrides"),
}
Record = dict[str, Any]


def new_folder(parent: Path, name: str) -> Path:
    stamp, label = datetime.now().strftime("%Y%m%d-%H%M%S"), re.sub(r"[^\w.-]+", "-", name)[:40]
    try:
        parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f"{stamp}-{label}-", dir=parent)).resolve()
        folder.chmod(parent.stat().st_mode & 0o2775 | 0o700)  # mkdtemp's is private
    except OSError as problem:
        raise UsageError(f"cannot make a run folder in {parent}: {problem.strerror}") from None
    return folder


@contextmanager
def owning(folder: Path) -> Iterator[None]:
    """Hold the folder's lock. The system frees it however the launcher ends."""
    with (folder / LOCK_FILE).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"{folder} is in use by a launch that is still running") from None
        except OSError:
            pass  # some network file systems have no locks
        yield


def is_owned(folder: Path) -> bool:
    with suppress(OSError), (folder / LOCK_FILE).open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def asked(judgement: Judgement) -> Record:
    """The spec to repeat a run from: as the user gave it, with the same layout, backend and files."""
    settled = judgement.launch.spec
    spec = replace(anchored(judgement.case.spec), backend=settled.backend)
    if spec.parallel.auto:
        spec = replace(spec, parallel=replace(settled.parallel, auto=False), stages=settled.stages)
    return to_builtins(spec)


def environment(judgement: Judgement) -> dict[str, str]:
    launch = judgement.launch
    return {
        "launch": version("launch"),
        "host": platform.node(),
        "python": launch.python,
        "device": launch.hardware.device.name,
        "visible devices": ",".join(launch.hardware.ids),
    } | {name: str(release) for name, release in launch.versions.known.items()}


def write_json(path: Path, document: Any) -> None:
    write_atomically(path, json.dumps(document, indent=1, ensure_ascii=False) + "\n")


def write_record(path: Path, policy: Policy, fields: Record) -> None:
    now = datetime.now().astimezone().isoformat(timespec="seconds")
    choices = {"ignore": policy.ignore, "strict": policy.strict}
    write_json(path, {"format": FORMAT, "updated": now, "policy": choices} | fields)


def write_run(run: Run, policy: Policy) -> None:
    assert run.folder is not None
    extra = {"asked": asked(run.judgement), "environment": environment(run.judgement)}
    write_record(run.folder / RUN_RECORD, policy, run.entry() | extra)


def read_record(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
        written_as = int(record["format"])
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as problem:
        raise UsageError(f"cannot read the record {path}: {problem}") from None
    if written_as > FORMAT:
        raise UsageError(f"{path} has format {written_as}, from a newer launch. Upgrade to read it.")
    if missing := [key for key in NEEDED_KEYS[path.name] if key not in record]:
        raise UsageError(f"the record {path} lacks {', '.join(missing)}")
    return record


def read_run(folder: Path) -> Record:
    """The record as it is true now: the folder may have moved, and its launcher may have been killed."""
    record, here = read_record(folder / RUN_RECORD), folder.resolve()
    outputs = [str(here / "outputs" / Path(output).name) for output in record["outputs"]]
    if record["status"] == "running" and not (is_owned(here) or is_owned(here.parent)):
        record["status"] = "interrupted"
    detached = detached_fields(here) if record["status"] == "planned" else {}
    return record | {"dir": str(here), "outputs": outputs} | detached


def policy_of(record: Record) -> Policy:
    return Policy("run", tuple(record["policy"]["ignore"]), record["policy"]["strict"])
