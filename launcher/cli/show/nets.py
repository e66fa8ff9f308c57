"""The checks that a launch has passed, and the next one."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from launcher.core.engine_check import STEP_WORDS
from launcher.runs.nets import NETS
from launcher.runs.run import Record


def nets_view(entry: Record) -> Text:
    nets, check = entry["nets"], entry["engine_check"]
    named = {name: name for name in nets["passed"]}
    if check and "deep" in named:
        steps = ", ".join(STEP_WORDS[step] for step in check["passed"] if step not in ("parser", "config"))
        weights = f"; {check['weights_gib']:g} GiB of weights on rank 0" if check["weights_gib"] else ""
        named["deep"] = f"--deep ({check['engine']} {steps}{weights})"
    lines = [f"checks passed: {', '.join(named.values()) or 'none'}"]
    if entry["status"] == "refused":
        lines[0] += ". Next: a fix from above"
    elif nets["next"]:
        lines.append(f"next check: {NETS[nets['next']]}")
    return Text("\n".join(lines), "dim")


def show_next_check(console: Console, entries: Iterable[Record]) -> None:
    """For several launches: the checks that all the accepted ones have passed."""
    if accepted := [entry["nets"] for entry in entries if entry["status"] == "planned"]:
        least = min(accepted, key=lambda nets: len(nets["passed"]))
        console.print(f"checks passed: {', '.join(least['passed'])}", style="dim")
        console.print(f"next check: {NETS[least['next']]}", style="dim")
