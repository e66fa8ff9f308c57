"""One kill, and what was wrong afterwards."""

import random
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil
from PIL import Image

from kills_parts.rig import Rig

PLACES = ("local", "podman", "ssh", "ssh+podman")
WORKS = ("server", "answers", "pictures")
PLACES_OF_VICTIM = {
    "launcher": PLACES,
    "engine": PLACES,
    "guardian": PLACES,
    "container": ("podman", "ssh+podman"),
    "connection": ("ssh", "ssh+podman"),
}
PATIENCE_SECONDS = 120
SERVING_SECONDS = 1.0  # a server's run counts as this much longer than its start
UNHARMED_SECONDS = 10  # a server that is whole this long after a kill lost only a check


class Kill(NamedTuple):
    victim: str
    place: str
    work: str
    moment: float  # as a share of an undisturbed run. A victim that is not there yet is waited for
    pick: int  # among several such victims

    def __str__(self) -> str:
        return f"{self.victim} at {self.moment:.0%} of {self.work} ({self.place})"


def draw(chance: random.Random) -> Kill:
    victim = chance.choice(list(PLACES_OF_VICTIM))
    place = chance.choice(PLACES_OF_VICTIM[victim])
    return Kill(victim, place, chance.choice(WORKS), chance.random(), chance.randrange(12))


def faults_of(kill: Kill, rig: Rig) -> tuple[str, list[str]]:
    """With how the run ended, in words."""
    moment = kill.moment * _undisturbed_seconds(kill, rig)
    while True:
        launcher = rig.start(kill.place, kill.work)
        time.sleep(moment)
        if _strike_when_there(kill, rig, launcher):
            break
        if launcher.poll() != 0 or moment < 0.01:
            return _cleared(rig, "not killed", [f"there was no {kill.victim} to kill: {rig.said()[-400:]}"])
        moment /= 2  # it had finished
    unharmed = _survives(kill, rig, launcher)
    if not _within(lambda: launcher.poll() is not None):
        return _cleared(rig, "hung", ["the launcher did not end"])
    faults = [] if _within(lambda: not rig.leftovers()) else rig.leftovers()
    statuses = [run["status"] for run in rig.listed("runs")]
    if (launcher.returncode == 0 or "succeeded" in statuses) and not (unharmed or _is_complete(kill, rig)):
        faults.append(f"false success: exit status {launcher.returncode}, recorded as {statuses}")
    if "running" in statuses or rig.listed("ps"):
        faults.append("it is still listed as running")
    if "launcher/cli/" in rig.said():
        faults.append(f"a traceback: {rig.said()[-400:]}")
    ending = (
        "unharmed" if unharmed else f"exit status {launcher.returncode}, {' '.join(statuses) or 'no record'}"
    )
    return _cleared(rig, ending, faults)


def _cleared(rig: Rig, ending: str, faults: list[str]) -> tuple[str, list[str]]:
    if faults:
        rig.clear()
    return ending, faults


def _undisturbed_seconds(kill: Kill, rig: Rig) -> float:
    """It is also the control: without a kill, the run must succeed and be seen to."""
    if (key := (kill.place, kill.work)) not in rig.seconds:
        began, launcher = time.monotonic(), rig.start(*key)
        serves = kill.work == "server"
        _within(lambda: launcher.poll() is not None or (serves and bool(rig.record().get("url"))))
        rig.seconds[key] = time.monotonic() - began + SERVING_SECONDS * serves
        assert rig.leftovers() if serves and launcher.poll() is None else _is_complete(kill, rig), rig.said()
        launcher.send_signal(signal.SIGINT)
        launcher.wait()
        assert _within(lambda: not rig.leftovers()), rig.leftovers()
    return rig.seconds[key]


def _strike_when_there(kill: Kill, rig: Rig, launcher: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while launcher.poll() is None and time.monotonic() < deadline:
        with suppress(psutil.NoSuchProcess):
            if _strike(kill, rig, launcher):
                return True
        time.sleep(0.02)
    return False


def _strike(kill: Kill, rig: Rig, launcher: subprocess.Popen[bytes]) -> bool:
    if kill.victim == "container":
        names = rig.podman("ps", "--quiet").split()
        argv = ["podman", "kill", names[kill.pick % len(names)]] if names else None
        return bool(argv) and subprocess.run(argv, env=rig.env, capture_output=True).returncode == 0
    found = {
        "launcher": lambda: [psutil.Process(launcher.pid)],
        "engine": rig.engines,
        "guardian": lambda: rig.processes("process.guardian", "process.link"),
        "connection": rig.hosts.clients,
    }[kill.victim]()
    if found:
        found[kill.pick % len(found)].kill()
    return bool(found)


def _survives(kill: Kill, rig: Rig, launcher: subprocess.Popen[bytes]) -> bool:
    """A server may outlive the container or connection of a check. It is then stopped."""
    if kill.work != "server" or kill.victim not in ("container", "connection"):
        return False
    _within(lambda: launcher.poll() is not None or bool(rig.record().get("url")))
    with suppress(subprocess.TimeoutExpired):
        launcher.wait(UNHARMED_SECONDS)
    if launcher.poll() is not None or len(rig.engines()) != len(rig.record()["plan"]["processes"]):
        return False
    launcher.send_signal(signal.SIGINT)
    return True


def _is_complete(kill: Kill, rig: Rig) -> bool:
    """Whether all that was asked for is there. A server is never done."""
    outputs = sorted(rig.folder.glob("runs/*/outputs/[!.]*"))
    if kill.work != "pictures":
        return kill.work == "answers" and len(outputs) == 3 and all(path.read_text() for path in outputs)
    try:
        return [Image.open(path).getpixel((0, 0)) for path in outputs] == [(0, 0, n) for n in range(3)]
    except OSError:
        return False


def _within(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True
