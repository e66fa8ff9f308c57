"""`launch stop`: end runs, and wait for that."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from launcher.cli.completion import complete_run
from launcher.cli.options import Output
from launcher.cli.show.console import err, out, printable
from launcher.core.errors import RunError
from launcher.core.secrets import scrub
from launcher.runs.services.control import find, stop_run

MOST_AT_ONCE = 64


def command(
    runs: Annotated[list[str], typer.Argument(help="Names or run folders.", autocompletion=complete_run)],
    output: Output = Path("runs"),
) -> None:
    """Stop runs as Ctrl-C would, and wait until they have ended."""
    found, failed = {word: find(word, output) for word in runs}, False  # a typo stops none of them
    with ThreadPoolExecutor(MOST_AT_ONCE) as threads:
        for word, stopping in [(word, threads.submit(stop_run, one)) for word, one in found.items()]:
            try:
                out.print(printable(f"stopped {word}" if stopping.result() else f"{word} had already ended"))
            except (RunError, OSError) as problem:
                err.print(printable(f"error: cannot stop {word}: {scrub(str(problem))}"))
                failed = True
    raise typer.Exit(failed)
