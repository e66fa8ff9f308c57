"""`launch diagnose`: the first real error in a log."""

from pathlib import Path
from typing import Annotated

import typer

from launcher.cli.options import Json
from launcher.cli.show.console import out, print_json
from launcher.cli.show.diagnosis import diagnosis_view
from launcher.diagnose import diagnose
from launcher.schedulers import LOG_FILE


def command(
    log: Annotated[Path, typer.Argument(help="A log or a run folder; - is standard input.")],
    as_json: Json = False,
) -> None:
    """Name the first real error in an engine's log, with its fix where it is a known one."""
    findings = diagnose(log / LOG_FILE if (log / LOG_FILE).is_file() else log)
    if as_json:
        print_json({"findings": findings})
    else:
        out.print(diagnosis_view(findings))
