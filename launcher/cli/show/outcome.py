"""How one run ended, from its entry or its record."""

from pathlib import Path

from rich.console import Console
from rich.text import Text

from launcher.cli.show.console import printable
from launcher.runs.metrics import cut_answers, metrics_text
from launcher.runs.run import Record

STATUS_STYLE = {"succeeded": "bold green", "failed": "bold red", "refused": "bold red"}
MOST_OUTPUTS_SHOWN = 20


def status_text(status: str) -> Text:
    return Text(status, STATUS_STYLE.get(status, "bold yellow"))


def show_outcome(console: Console, entry: Record) -> None:
    details = entry.get("error") or metrics_text(entry["metrics"])
    console.print(Text.assemble(status_text(entry["status"]), printable(f": {details}") if details else ""))
    if entry.get("diagnosis"):
        import msgspec

        from launcher.cli.show.diagnosis import diagnosis_view
        from launcher.diagnose import LogFinding

        console.print(diagnosis_view(msgspec.convert(entry["diagnosis"], list[LogFinding])))
    if rehearsal := entry["metrics"].get("rehearsal"):
        console.print(
            f"rehearsal: {'matches' if rehearsal['passed'] else 'does not match'} one process "
            f"(distance {rehearsal['distance']:g}, limit {rehearsal['limit']:g})"
        )
    if entry["spec"].get("rehearse") and entry["outputs"]:
        console.print("The weights are random, so the output is noise.")
    for output in map(Path, entry["outputs"][:MOST_OUTPUTS_SHOWN]):
        if output.suffix == ".txt" and output.is_file():
            console.print(f"\n{printable(output.read_text('utf-8', errors='replace').strip())}\n")
        console.print(f"output: {output}{'' if output.is_file() else ' (missing)'}")
    for why, numbers in cut_answers(entry).items():
        console.print(f"cut short, because {why}: {numbers}", style="bold yellow")
    console.print(f"run folder: {entry['dir']}")
