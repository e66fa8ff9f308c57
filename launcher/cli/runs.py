"""`launch runs`: list past runs, or show one."""

import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from launcher.cli.options import Json, Output
from launcher.cli.show.columns import columns
from launcher.cli.show.console import err, out, print_json
from launcher.cli.show.outcome import show_outcome
from launcher.cli.show.sweep import show_table
from launcher.config.overrides import as_typed
from launcher.core.errors import UsageError
from launcher.runs.records import RUN_RECORD, SWEEP_RECORD, read_run, read_sweep
from launcher.runs.run import Record
from launcher.runs.sweep.distances import add_distances
from launcher.runs.sweep.folder import read_points


def command(
    folder: Annotated[
        Path | None, typer.Argument(help="A run or a sweep to show, or a folder of them.")
    ] = None,
    output: Output = Path("runs"),
    as_json: Json = False,
) -> None:
    """List past runs and sweeps, oldest first, or show one."""
    if folder and not folder.is_dir():
        folder = output / folder
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder")
    if folder and (folder / SWEEP_RECORD).is_file():
        entries = list(read_points(folder, read_sweep(folder)))
        add_distances(entries)
        print_json({"runs": entries}) if as_json else show_table(out, entries)
    elif folder and (folder / RUN_RECORD).is_file():
        _show_run(read_run(folder), as_json)
    else:
        _show_list(folder or output, as_json)


def _show_run(record: Record, as_json: bool) -> None:
    if as_json:
        print_json({"runs": [record]})
        return
    out.print(_summary(record), style="bold")
    out.print(", ".join(f"{name} {value}" for name, value in record["environment"].items()))
    show_outcome(out, record)
    out.print(f"To repeat it: launch rerun {shlex.quote(str(record['dir']))}")


def _summary(record: Record) -> str:
    return as_typed(record["overrides"]) + " --rehearse" * bool(record.get("spec", {}).get("rehearse"))


def _show_list(parent: Path, as_json: bool) -> None:
    found: list[Any] = []
    for folder in sorted(parent.glob("*/")):
        try:
            if (folder / SWEEP_RECORD).is_file():
                found.append(_sweep_summary(folder))
            elif (folder / RUN_RECORD).is_file():
                found.append(read_run(folder))
        except UsageError as problem:
            err.print(f"skipped: {problem}")
    if as_json:
        print_json({"runs": found})
    elif found:
        rows = [(Path(one["dir"]).name, one.get("tally", one["status"]), _summary(one)) for one in found]
        out.print(columns([f"in {parent}", "status", "overrides"], rows))
    else:
        out.print(f"There are no runs in {parent}.")


def _sweep_summary(folder: Path) -> dict[str, object]:
    sweep = read_sweep(folder)
    tally = Counter(point["status"] for point in read_points(folder, sweep))
    worst = ("running", "interrupted", "failed", "planned", "succeeded", "refused")
    return {
        "dir": str(folder.resolve()),
        "overrides": sweep["overrides"],
        "status": next(status for status in worst if status in tally),
        "tally": ", ".join(f"{count} {status}" for status, count in tally.items()),
    }
