"""Live progress on standard error: bars on a terminal, and one line a phase elsewhere."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from launcher.execution.run import Run
from launcher.show.console import err, printable


class Task:
    """The progress of one engine."""

    def __init__(self, bars: Progress, label: str, finished: Callable[[Run], None]) -> None:
        self.bars, self.label, self.finished = bars, label, finished
        self.id = bars.add_task(label, total=None)
        self.began = time.monotonic()

    def phase(self, name: str) -> None:
        self.bars.update(self.id, description=f"{self.label}: {name}")
        if not err.is_terminal:
            self.say(f"[{time.monotonic() - self.began:5.1f} s] {self.label}: {name}")

    def advance(self, fraction: float) -> None:
        self.bars.update(self.id, total=1, completed=fraction)

    def say(self, text: str) -> None:
        err.print(printable(text))

    def close(self) -> None:
        self.bars.remove_task(self.id)


@contextmanager
def live_progress() -> Iterator[Progress]:
    parts = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(
        *parts, console=err, transient=True, refresh_per_second=4, disable=not err.is_terminal
    ) as bars:
        yield bars
