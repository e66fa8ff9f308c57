"""The far end of a link: on an ssh host or in a container, it stands in for the launcher.

It runs a guardian, sends back what that prints, and stops it when the link closes or falls silent.
"""

import base64
import json
import os
import shutil
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, TypedDict

from launcher.schedulers import INDEX_FILE, LOG_FILE
from launcher.schedulers.process import guardian
from launcher.schedulers.process.relay import LABEL_VARIABLE, Event, find_event, whole_lines
from launcher.schedulers.process.tree import adopt_orphans, end_descendants

FRAME = "@far "  # starts each line that we send. A login script may print others
BEAT, STOP, HURRY = b".", b"s", b"h"  # what the link sends
BEAT_SECONDS = 1.0
CHUNK_BYTES = 2**18
RUN_FOLDER = "run"  # within the temporary folder

_sending = threading.Lock()


class Order(TypedDict):
    argv: list[str]  # none where it only has to hand files over
    env: dict[str, str]
    grace: float
    patience: (
        int  # missed beats. Each side counts its own waits, so that its stall is not the other's silence
    )
    folder: str | None  # the run folder, where that is mounted. Otherwise files travel over the link
    files: dict[str, str]  # by their paths from the run folder
    carried: list[str]  # files and folders of the run folder, which follow the order in pieces
    wanted: list[str]  # files to send back at the end, beside the outputs that the worker announces
    owned: list[str]
    since: float | None  # when an earlier try began, by this machine's clock


def send(*frame: object) -> None:
    with _sending, suppress(OSError):
        sys.stdout.write(f"{FRAME}{json.dumps(frame)}\n")
        sys.stdout.flush()


def send_file(name: str) -> None:
    with suppress(OSError), Path(name).open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            send("data", base64.b64encode(chunk).decode())
        send("file", name)


def send_output(event: Event) -> None:
    """Then it is deleted, since a long batch would fill the temporary folder."""
    with suppress(OSError, KeyError):
        send_file(str(path := Path(event["path"])))
        start, size = event["entry"]
        with (path.parent.parent / INDEX_FILE).open("rb") as index:
            index.seek(start)
            send("entry", index.read(size).decode())
        path.unlink()


def receive_carried(folder: Path) -> None:
    while piece := json.loads(sys.stdin.buffer.readline() or "null"):
        (path := Path(os.path.normpath(folder / piece[0]))).parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(base64.b64decode(piece[1]))


def forward(source: int, order: Order, since: float) -> None:
    for text in whole_lines(source):
        for event in (found[1] for line in text.splitlines() if (found := find_event(line))):
            if event["event"] == "output" and not order["folder"]:
                send_output(event)
            if event["event"] == "listening":  # the caches are full now, and a server may run for weeks
                threading.Thread(target=hand_over, args=(order["owned"], since), daemon=True).start()
        send("text", text)


def beat() -> NoReturn:
    """The guardian touches the log while data moves."""
    while True:
        with suppress(OSError):
            send("beat", Path(LOG_FILE).stat().st_mtime_ns)
        time.sleep(BEAT_SECONDS)


def hand_over(folders: list[str], since: float) -> None:
    """Give what a container's root has written to the owner of the folder that holds it."""
    me = os.geteuid()
    for top in folders:
        with suppress(OSError):
            owner = Path(top).stat()
            for _, inner, files, folder in os.fwalk(f"{top}/.") if owner.st_uid != me else ():
                for name in inner + files:
                    with suppress(OSError):
                        found = os.stat(name, dir_fd=folder, follow_symlinks=False)
                        if found.st_uid == me and found.st_ctime >= since:
                            os.chown(name, owner.st_uid, owner.st_gid, dir_fd=folder, follow_symlinks=False)


def start_guardian(order: Order, scratch: Path | None) -> tuple[int, int, int]:
    """Its id, the pipe whose closing stops it, and its output."""
    (its_input, lifeline), (output, its_output) = os.pipe(), os.pipe()
    if pid := os.fork():
        os.close(its_input)
        os.close(its_output)
        return pid, lifeline, output
    status, parent = 1, os.getppid()
    try:
        os.setsid()
        for source, target in ((its_input, 0), (its_output, 1), (its_output, 2)):
            os.dup2(source, target)
        os.close(lifeline)
        os.close(output)
        status = guardian.main(order["grace"], order["argv"])
        if scratch and os.getppid() != parent:
            shutil.rmtree(scratch, ignore_errors=True)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)


def follow(pid: int, lifeline: int, order: Order, wishes: guardian.Wishes) -> int:
    missed, deadline = 0, None
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)  # orphans too, since we may be a container's first process
        if ended == pid:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        if ended:
            continue
        if deadline and time.monotonic() > deadline:  # it cannot even write to a link that is stuck
            return 1
        said = wishes.wait(BEAT_SECONDS)
        missed = 0 if said else missed + 1
        if not deadline and (wishes.stop or STOP in said or missed > order["patience"]):
            deadline = time.monotonic() + order["grace"] + order["patience"]
            os.close(lifeline)
        if HURRY in said:
            os.kill(pid, guardian.HURRY)


def run(order: Order, scratch: Path | None, since: float) -> int:
    folder = scratch / RUN_FOLDER if scratch else Path(str(order["folder"]))
    for name, text in (order["files"] | {LOG_FILE: ""} if scratch else {}).items():
        (path := Path(os.path.normpath(folder / name))).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    os.chdir(folder)
    os.environ.update(order["env"] | {LABEL_VARIABLE: ""})  # the link labels the lines
    adopt_orphans()
    pid, lifeline, output = start_guardian(order, scratch)
    wishes, copier = (
        guardian.Wishes(),
        threading.Thread(target=forward, args=(output, order, since), daemon=True),
    )
    copier.start()
    threading.Thread(target=beat, daemon=True).start()
    try:
        return follow(pid, lifeline, order, wishes)
    finally:
        end_descendants(order["grace"])
        wait_while_heard(copier, order["patience"], wishes)


def wait_while_heard(work: threading.Thread, patience: int, wishes: guardian.Wishes) -> None:
    """Pictures may still be on their way over a slow link, but a dead one takes nothing."""
    missed = 0
    while work.is_alive() and missed <= patience:
        work.join(BEAT_SECONDS)
        missed = 0 if wishes.wait(0) else missed + 1
    if work.is_alive():
        raise OSError("the link is stuck")


def main(order: Order) -> NoReturn:
    since, status = order["since"] or time.time() - 1, 1
    scratch = None
    try:
        scratch = None if order["folder"] else Path(tempfile.mkdtemp(prefix="launch-"))
        if scratch and order["carried"]:
            receive_carried(scratch / RUN_FOLDER)
        send("hello", since)
        status = run(order, scratch, since) if order["argv"] else 0
        for name in order["wanted"] if scratch else ():
            send_file(name)
    except (OSError, ValueError) as problem:
        status = 1
        if not _sending.locked():
            send("text", f"OSError: {problem}\n")
    finally:
        hand_over(order["owned"], since)
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
    if _sending.acquire(timeout=order["patience"]):
        _sending.release()
        send("exit", status)
    os._exit(status)
