"""The checks that a launch has passed, and the next one."""

from rich.text import Text

from launcher.core.engine_check import STEP_WORDS
from launcher.runs.nets import NETS
from launcher.runs.run import Record


def nets_view(entry: Record) -> Text:
    nets, check = entry["nets"], entry["engine_check"]
    named = {name: name for name in nets["passed"]}
    if check and "deep" in named:
        steps = ", ".join(STEP_WORDS[step] for step in check["passed"] if step not in ("parser", "config"))
        named["deep"] = (
            f"--deep ({check['engine']} {steps}; {check['weights_gib']:g} GiB of weights on rank 0)"
        )
    lines = [f"checks passed: {', '.join(named.values()) or 'none'}"]
    if entry["status"] == "refused":
        lines[0] += ". Next: a fix from above"
    elif nets["next"]:
        lines.append(f"next check: {NETS[nets['next']]}")
    return Text("\n".join(lines), "dim")
