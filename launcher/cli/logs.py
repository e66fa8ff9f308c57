"""`launch logs`: what a run's engines have printed."""

import os
import select
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from launcher import api
from launcher.cli.completion import complete_run
from launcher.cli.options import Output
from launcher.cli.show.console import err, printable
from launcher.core.errors import UsageError
from launcher.runs.records import read_run
from launcher.runs.services.control import find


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
    with suppress(UsageError):  # nobody saw a detached server fail, and its log may not say why
        record = read_run(find(run, output).folder)
        if record["status"] == "failed":
            err.print(printable(f"{run} has failed: {record['error']}\nrun folder: {record['dir']}"))


def _end_with_reader() -> None:
    """So that `launch logs -f RUN | grep -m1 WORD` returns, even if the log stays quiet."""
    output = select.poll()
    output.register(sys.stdout.fileno(), 0)  # only errors and hang-ups
    output.poll()
    os._exit(0)
