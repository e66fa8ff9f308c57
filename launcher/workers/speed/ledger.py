"""What the speed-ups did in this process, for whoever times a row."""

import time
from dataclasses import dataclass


@dataclass
class Ledger:
    compile_seconds: float = 0.0  # since the process started
    skipped_steps: int | None = None  # in the latest row, where steps are cached


LEDGER = Ledger()


def clock() -> float:
    """Seconds, on a clock that stands still while torch compiles."""
    return time.perf_counter() - LEDGER.compile_seconds
