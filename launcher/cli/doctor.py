"""`launch doctor`: this machine and its engines."""

from pathlib import Path
from typing import Annotated

import typer

from launcher.cli.options import Json, Output
from launcher.cli.results import FAILED
from launcher.cli.show.console import out, print_json
from launcher.cli.show.doctor import bug_report, doctor_view
from launcher.diagnose.doctor import examine


def command(
    overrides: Annotated[
        list[str] | None, typer.Argument(help="platform=..., engine.python=... or engine.image=...")
    ] = None,
    python: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="An engine's interpreter. Repeatable.")
    ] = None,
    report: Annotated[bool, typer.Option("--report", help="Print a summary for a bug report.")] = False,
    output: Output = Path("runs"),
    as_json: Json = False,
) -> None:
    """Check the devices, the disks and each engine's packages. Exits 1 only if something is broken."""
    checks = examine(overrides or [], python or (), output)
    if as_json:
        print_json({"checks": checks})
    else:
        out.print(bug_report(checks) if report else doctor_view(checks))
    raise typer.Exit(FAILED if any(check.status == "error" for check in checks) else 0)
