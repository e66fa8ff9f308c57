"""The ranking of layouts, a line each."""

from rich.console import Console

from launcher.cli.show.columns import columns
from launcher.cli.show.console import counted, printable
from launcher.judge.layouts import layout_overrides
from launcher.runs.run import Run

HEADINGS = ("layout", "backend", "devices", "GiB", "latency", "throughput", "why")


def show_layouts(console: Console, found: list[Run], top: int) -> None:
    best = found[0].judgement
    hardware, spec = best.launch.hardware, best.launch.spec
    title = (
        f"{counted(len(found), 'layout')} for {spec.model.path} on {hardware.total} x {hardware.device.name}"
    )
    console.print(printable(f"{title}, by estimated {spec.parallel.goal}"), style="bold")
    console.print(columns(HEADINGS, [_row(one) for one in found[:top]]))
    console.print(
        "\nLatency and throughput are estimates against the best; GiB is for the fullest device.", style="dim"
    )
    for finding in best.findings:
        if finding.severity == "warning" or finding.code.startswith("assumed"):
            console.print(printable(f"{finding.severity}[{finding.code}]: {finding.message}"), style="dim")
    words = layout_overrides(best.case.spec)
    console.print(f"Take the first with parallel=auto, or: {' '.join(words)}")


def _row(one: Run) -> tuple[str, ...]:
    assert one.estimate and one.reason
    launch = one.launch
    warnings = dict.fromkeys(f.code for f in one.findings if f.severity == "warning")
    return (
        launch.parallel.label,
        launch.backend.name,
        str(launch.devices_needed),
        f"{launch.memory.total_gib:.1f}" if launch.memory else "",
        f"{one.estimate.latency:.2f} x",
        f"{one.estimate.throughput:.0%}",
        one.reason + (f" (warning: {', '.join(warnings)})" if warnings else ""),
    )
