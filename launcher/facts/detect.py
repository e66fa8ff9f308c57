"""The cards of a machine, as nvidia-smi and npu-smi report them."""

import os
import re
import shutil
from collections.abc import Callable
from functools import partial

from msgspec import Struct

from launcher.core.call import cached_for_call
from launcher.core.platforms import PLATFORMS

TIMEOUT_SECONDS = 10  # without persistence mode, nvidia-smi takes about a second for each card
NVIDIA_FIELDS = "index,uuid,memory.total,memory.free,driver_version,name"
NVIDIA_ROWS = (f"--query-gpu={NVIDIA_FIELDS},compute_cap", "--format=csv,noheader,nounits")
OLD_NVIDIA_ROWS = (f"--query-gpu={NVIDIA_FIELDS}", NVIDIA_ROWS[1])  # drivers before 510 lack compute_cap
# All that a platform's tool may be asked.
QUERIES: dict[str, tuple[tuple[str, ...], ...]] = {
    "cuda": (NVIDIA_ROWS, OLD_NVIDIA_ROWS, ("-L",)),
    "npu": (("info",),),
}
Output = Callable[..., str]  # the tool's answer to a query's words. It raises OSError or TimeoutError


class Card(Struct, frozen=True):
    """One device. Each die of an Ascend A3 card counts as one."""

    index: int
    name: str
    total_gib: float | None = None
    free_gib: float | None = None
    health: str = "OK"
    uuid: str = ""
    capability: float | None = None
    slices: dict[str, str] = {}  # the profile of each MIG slice, by its UUID
    place: str = ""  # an NPU's ids and bus, which are the same in every container


class Inventory(Struct, frozen=True):
    cards: tuple[Card, ...] = ()
    driver: str | None = None
    problem: str | None = None  # why there are no cards
    unsure: bool = False  # the tool hung or was not understood, so there may be cards after all


def inventory(platform: str) -> Inventory:
    """Every card of a platform with its memory and health, whatever is visible. Read once a call."""
    return _inventory(platform, os.environ.get("PATH", ""))


@cached_for_call
def _inventory(platform: str, search_path: str) -> Inventory:
    name = PLATFORMS[platform].tool
    tool = shutil.which(name, path=search_path)
    if tool is None:
        return Inventory(problem=f"{name} is not on PATH")
    return read_inventory(platform, partial(_output, tool))


def read_inventory(platform: str, output: Output) -> Inventory:
    name = PLATFORMS[platform].tool
    try:
        found = _nvidia(output) if platform == "cuda" else _ascend(output("info"))
    except TimeoutError:
        return Inventory(problem=f"{name} gave no answer in {TIMEOUT_SECONDS} s", unsure=True)
    except OSError as problem:
        return Inventory(problem=f"{name} failed: {problem}")
    return (
        found if found.cards else Inventory(problem=f"{name} lists no device that can be read", unsure=True)
    )


def _output(*argv: str) -> str:
    import subprocess

    try:
        done = subprocess.run(argv, capture_output=True, timeout=TIMEOUT_SECONDS, stdin=subprocess.DEVNULL)
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    if done.returncode:
        said = (done.stdout + done.stderr).decode(errors="replace").strip()
        raise OSError(said.partition("\n")[0][:200] or f"exit status {done.returncode}")
    return done.stdout.decode(errors="replace")


def _number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"\d+(\.\d+)?", text) else None


def _gib(mebibytes: str) -> float | None:
    number = _number(mebibytes)
    return None if number is None else number / 1024


def _nvidia(output: Output) -> Inventory:
    def rows(query: tuple[str, ...]) -> list[list[str]]:
        return [[cell.strip() for cell in line.split(",")] for line in output(*query).splitlines()]

    try:
        found = rows(NVIDIA_ROWS)
    except TimeoutError:
        raise
    except OSError:
        found = [[*row, ""] for row in rows(OLD_NVIDIA_ROWS)]
    found = [row for row in found if len(row) == 7 and row[0].isdecimal()]
    slices = _mig_slices(output)
    cards = tuple(
        Card(
            int(index),
            name,
            _gib(total),
            _gib(free),
            next((cell.strip("[]") for cell in (total, free) if re.search("(?i)err|reset|lost", cell)), "OK"),
            uuid,
            _number(capability),
            slices.get(uuid, {}),
        )
        for index, uuid, total, free, _, name, capability in found
    )
    return Inventory(cards, found[0][4] if found else None)


def _mig_slices(output: Output) -> dict[str, dict[str, str]]:
    """By the card's UUID. The query reports whole cards, and in a container not even their memory."""
    try:
        listing = output("-L")
    except OSError:
        return {}
    cards = re.findall(r"^GPU .*\(UUID: (\S+)\)\s*\n((?:\s+MIG .*\n?)+)", listing, re.MULTILINE)
    return {
        card: {uuid: profile for profile, uuid in re.findall(r"MIG (\S+) .*\(UUID: (\S+)\)", lines)}
        for card, lines in cards
    }


def _ascend(text: str) -> Inventory:
    """A card's row gives the name and health. Each chip's row has a bus id, and ends in used / total."""
    cards: list[Card] = []
    name = health = number = ""
    for line in text.partition("Process id")[0].splitlines():
        cells = [cell.strip() for cell in line.strip().removeprefix("|").removesuffix("|").split("|")]
        if len(cells) < 3:
            continue
        pairs = re.findall(r"(\d+)\s*/\s*(\d+)", cells[-1])
        is_chip = re.fullmatch(r"N/?A|\w+:\w+:\w+\.\w+", cells[-2])
        named = re.fullmatch(r"\d+\s+(\S*[A-Za-z].*|\d{3})", " ".join(cells[:-2]))
        if named and not is_chip:
            name, health, number = named[1], cells[-2], named[0].split()[0]
        elif name and pairs:
            used, total = (int(number) / 1024 for number in pairs[-1])
            # The visible-devices variable counts from 0 even where a container was given cards 4 to 7.
            place, free = (
                f"{number}/{cells[0].partition(' ')[0]}/{cells[-2]}",
                total - used if total else None,
            )
            cards.append(Card(len(cards), name, total or None, free, health, place=place))
    driver = re.search(r"Version:\s*(\S+)", text)
    return Inventory(tuple(cards), driver[1] if driver else None)
