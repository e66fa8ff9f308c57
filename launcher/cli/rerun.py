"""`launch rerun`: repeat a run from its record, or finish a sweep."""

from pathlib import Path
from typing import Annotated

import typer

from launcher import api
from launcher.cli.options import Detach, Json
from launcher.cli.results import report
from launcher.cli.show.progress import Terminal


def command(
    folder: Annotated[Path, typer.Argument(help="A run folder or a sweep folder.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would run; start nothing.")] = False,
    output: Annotated[Path | None, typer.Option(metavar="DIR", help="Where a repeated run goes.")] = None,
    detach: Detach = False,
    as_json: Json = False,
) -> None:
    """Repeat a run in a new folder, or do what is left of a sweep in its own."""
    with Terminal() as terminal:
        result = api.rerun(
            folder, dry_run=dry_run, output=output, stop=terminal.stop, observer=terminal, detach=detach
        )
    raise typer.Exit(report(result, terminal.stop, as_json))
