from collections.abc import Callable

from launcher.runs.run import Run

Finish = Callable[[Run], None]
