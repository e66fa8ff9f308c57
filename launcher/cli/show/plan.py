"""One judged launch: the verdict, the memory, the ranks and the command."""

import shlex

from rich.console import Console
from rich.text import Text

from launcher.cli.show.columns import columns
from launcher.cli.show.console import counted
from launcher.cli.show.findings import VERDICT_STYLE, findings_view
from launcher.cli.show.nets import nets_view
from launcher.core.plan import Plan, Process
from launcher.core.secrets import HIDDEN
from launcher.facts.rows import ROWS_FILE, survey_of
from launcher.judge import Judgement
from launcher.runs.run import Run

VERDICT_WORD = {"accept": "accepted", "warn": "accepted with warnings", "reject": "refused"}
MOST_RANKS_SHOWN = 64


def headline(judgement: Judgement) -> Text:
    launch, hardware = judgement.launch, judgement.launch.hardware
    devices = counted(launch.devices_needed, "process").replace("processs", "processes")
    if launch.platform.has_devices:
        devices = f"{launch.devices_needed} of {hardware.total} x {hardware.device.name}"
    nodes = f" on {hardware.nodes} nodes" if hardware.nodes > 1 else ""
    if launch.roles and launch.spec.in_pod:  # the cluster may put several pods on a node
        devices = devices.replace(f" of {hardware.total} x ", " x ")
        nodes = f" in {hardware.nodes} pods"
    layout = launch.layout
    if launch.spec.stages:
        engines = launch.spec.serve.replicas
        layout = f"{engines} x " * (engines > 1) + counted(len(launch.spec.stages), "stage")
    return Text.assemble(
        (VERDICT_WORD[judgement.verdict], VERDICT_STYLE[judgement.verdict]),
        f": {launch.spec.model.name}, {launch.backend}, {launch.platform}, {layout}, {devices}{nodes}",
    )


def show_judgement(console: Console, judgement: Judgement) -> None:
    console.print(headline(judgement))
    if judgement.findings:
        console.print(findings_view(judgement.findings, pasted=judgement.launch.pasted is not None))


def show_dry_run(console: Console, run: Run) -> None:
    show_judgement(console, run.judgement)
    console.print(nets_view(run.entry()))
    launch = run.judgement.launch
    about_memory = any("memory" in finding.code for finding in run.judgement.findings)
    for name, role in (launch.roles if len(launch.roles) > 1 else {"": launch}).items():
        if (memory := role.memory) and (run.status != "refused" or about_memory):
            from launcher.cli.show.memory import memory_view

            console.print()
            console.print(memory_view(memory, name), soft_wrap=False)
    if run.plan:
        console.print()
        console.print(engines_view(run.plan) if launch.roles else ranks_view(run.plan))
        console.print("\n# To run it by hand, in an empty folder:", style="dim")
        if launch.backend.has_worker and launch.spec.prompt_file and ROWS_FILE not in run.plan.files:
            rows = counted(survey_of(launch.spec).count, "row")
            console.print(f"# It also needs {ROWS_FILE}, to which a run copies the {rows}.", style="dim")
        console.file.write(script_of(run.plan) + "\n")  # past Rich, which would expand tabs


def engines_view(plan: Plan) -> Text:
    rows = [
        (
            plan.name_of(role),
            ",".join(dict.fromkeys(one.site.host or str(one.node) for one in role.processes)),
            ",".join(dict.fromkeys(rank.device for rank in role.ranks)),
            f"{role.server.host}:{role.server.port}" if role.server else "",
        )
        for role in plan.roles
    ]
    return columns(["role", "nodes", "devices", "listens on"], rows)


def ranks_view(plan: Plan) -> Text:
    """Ranks that agree on every other axis form a group along an axis."""
    groups: dict[tuple[object, ...], list[int]] = {}
    keys = {}
    for index, rank in enumerate(plan.ranks):
        for axis in rank.place:
            others = tuple(n for other, n in rank.place.items() if other not in (axis, "dcp", "ep"))
            if axis == "dcp":  # consecutive ranks, inside a tp group
                others = (rank.rank - rank.place[axis],)
            keys[index, axis] = (rank.stage, axis, () if axis == "ep" else others)
            groups.setdefault(keys[index, axis], []).append(rank.rank)
    rows = [
        (
            *([rank.stage] if rank.stage else []),
            rank.rank,
            rank.node,
            rank.device,
            "  ".join(f"{axis} [{_span(groups[keys[index, axis]])}]" for axis in rank.place),
        )
        for index, rank in enumerate(plan.ranks[:MOST_RANKS_SHOWN])
    ]
    staged = ["stage"] if plan.ranks and plan.ranks[0].stage else []
    view = columns([*staged, "rank", "node", "device", "groups"], rows)
    more = len(plan.ranks) - MOST_RANKS_SHOWN
    return view.append(f"\n... and {more} more, which --json lists") if more > 0 else view


def _span(ranks: list[int]) -> str:
    consecutive = len(ranks) > 2 and ranks[-1] - ranks[0] == len(ranks) - 1
    return f"{ranks[0]}-{ranks[-1]}" if consecutive else ",".join(map(str, ranks))


def script_of(plan: Plan) -> str:
    """Shell text that writes the plan's files and starts it."""
    parts = [_written(name, text) for name, text in plan.files.items()]
    if plan.submit:
        return "\n".join([*parts, shlex.join(plan.submit)])
    several_nodes = any(process.node for process in plan.processes)
    for role in plan.roles:
        for process in role.processes:
            labels = [plan.name_of(role)] * (len(plan.roles) > 1) + [f"node {process.node}"] * several_nodes
            labels += [f"on {process.site.host}"] * bool(process.site.host)
            # Engines and their router run side by side.
            parts += [f"# {', '.join(labels)}"] * bool(labels) + [
                _command(process) + " &" * (len(plan.roles) > 1)
            ]
    return "\n".join(parts)


def _written(name: str, text: str) -> str:
    marker = "EOF"
    while marker in text:
        marker += "_"
    return f"cat > {shlex.quote(name)} <<'{marker}'\n{text.removesuffix(chr(10))}\n{marker}"


def _command(process: Process) -> str:
    settings = [
        f'{name}="${name}"' if value == HIDDEN else f"{name}={shlex.quote(value)}"
        for name, value in process.env.items()
    ]
    if not process.site.container:
        return " \\\n".join([*settings, shlex.join(process.argv)])
    from launcher.schedulers.containers.words import by_hand

    return " \\\n".join([*settings, by_hand(process)])
