"""Time commands against each other. Only ratios from one run mean anything."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

LAUNCH = str(Path(sys.executable).with_name("launch"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def launch(words: str) -> list[str]:
    return [LAUNCH, *words.split()]


def once(argv: list[str], folder: Path) -> Cost:
    began = time.perf_counter()
    process = subprocess.Popen(argv, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(argv)}")
    return Cost(time.perf_counter() - began, usage.ru_maxrss / 1024)


def costs(commands: dict[str, list[str]], rounds: int, folder: Path = Path()) -> dict[str, Cost]:
    """Medians. The commands take turns, so that a change in load meets them all."""
    taken = [{name: once(argv, folder) for name, argv in commands.items()} for _ in range(rounds)]
    found = {
        name: Cost(median(one[name].seconds for one in taken), max(one[name].megabytes for one in taken))
        for name in commands
    }
    for name, cost in found.items():
        print(f"{name:32} {cost.seconds:7.3f} s {cost.megabytes:6.0f} MB")
    return found


def report(targets: dict[str, tuple[float, float]]) -> None:
    for name, (value, limit) in targets.items():
        print(f"{name:48} {value:6.2f}  at most {limit:g}{'  MISSED' * (value > limit)}")
    sys.exit(any(value > limit for value, limit in targets.values()))
