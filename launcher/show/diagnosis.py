"""A log's errors, in the form of a refusal."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from launcher.diagnose import LogFinding

STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}


def place_of(finding: LogFinding) -> str:
    parts = [
        f"line {finding.line}",
        finding.node is not None and f"node {finding.node}",
        finding.process or (finding.rank is not None and f"rank {finding.rank}"),
        finding.repeats > 1 and f"{finding.repeats} times",
    ]
    return ", ".join(part for part in parts if part)


def finding_view(finding: LogFinding, root: bool) -> RenderableType:
    label = (f"{finding.severity}[{finding.code}]", STYLES[finding.severity])
    details = [Text.assemble((f"{place_of(finding)}: ", "dim"), finding.message)]
    if finding.meaning or root:
        details.append(Text.assemble(("fix: ", "green"), finding.fix))
    if finding.overrides:
        details.append(Text.assemble(("try: ", "green"), " ".join(finding.overrides)))
    if finding.rule:
        details.append(Text(f"more: launch explain {finding.rule}", "dim"))
    meaning = finding.meaning or "no known signature matches this error"
    return Group(Text.assemble(label, ": ", (meaning, "bold")), Padding.indent(Group(*details), 2))


def diagnosis_view(findings: Sequence[LogFinding]) -> RenderableType:
    if not findings:
        return Text("The log holds no error.", "green")
    root, *rest = findings
    later = [Text("\nAlso in the log:", "dim"), *(finding_view(finding, False) for finding in rest)]
    return Group(finding_view(root, True), *(later if rest else []))
