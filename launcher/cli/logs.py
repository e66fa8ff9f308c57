"""`launch logs`: what a run's engines have printed."""

import os
import select
import sys
import threading
from pathlib import Path
from typing import Annotated

import typer

from launcher import api
from launcher.cli.completion import complete_run
from launcher.cli.options import Output


def command(
    run: Annotated[str, typer.Argument(help="A name or a run folder.", autocompletion=complete_run)],
    follow: Annotated[bool, typer.Option("-f", "--follow", help="Go on until the run ends.")] = False,
    output: Output = Path("runs"),
) -> None:
    """Print a run's log, with the logs of its crashes first. Ctrl-C leaves the run up."""
    pieces = api.logs(run, follow=follow, output=output)
    if follow:
        threading.Thread(target=_end_with_reader, daemon=True).start()
    for piece in pieces:
        sys.stdout.buffer.write(piece)
        sys.stdout.buffer.flush()


def _end_with_reader() -> None:
    """So that `launch logs -f RUN | grep -m1 WORD` returns, even if the log stays quiet."""
    output = select.poll()
    output.register(sys.stdout.fileno(), 0)  # only errors and hang-ups
    output.poll()
    os._exit(0)
