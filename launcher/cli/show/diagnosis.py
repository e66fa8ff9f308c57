"""A log's errors, in the form of a refusal."""

from collections.abc import Sequence

from rich.text import Text

from launcher.cli.show.findings import STYLE
from launcher.config.overrides import as_typed
from launcher.diagnose import LogFinding


def place_of(finding: LogFinding) -> str:
    parts = [
        f"line {finding.line}",
        finding.node is not None and f"node {finding.node}",
        finding.rank is not None and f"rank {finding.rank}",
        finding.process,
        finding.phase and f"while {finding.phase}",
        finding.repeats > 1 and f"{finding.repeats} times",
    ]
    return ", ".join(part for part in parts if part)


def finding_view(finding: LogFinding, root: bool) -> Text:
    text = Text.assemble((f"{finding.severity}[{finding.code}]", STYLE[finding.severity]), ": ")
    text.append(finding.meaning or finding.message)
    text.append(f"\n  {place_of(finding)}", "dim")
    if finding.meaning:
        text.append(f": {finding.message}")
    if root:
        if finding.raised_at:
            text.append(f"\n  raised at {finding.raised_at}", "dim")
        text.append(f"\n  fix: {finding.fix}", "green")
        if finding.overrides:
            text.append(f"\n  try: {as_typed(finding.overrides)}", "green")
        if finding.rule:
            text.append(f"\n  more: launch explain {finding.rule}", "dim")
    return text


def diagnosis_view(findings: Sequence[LogFinding]) -> Text:
    """Only the root cause has its fix shown, since the rest usually go with it."""
    if not findings:
        return Text("The log holds no error.", "green")
    root, *rest = findings
    later = [Text("\nAlso in the log:", "dim"), *(finding_view(finding, False) for finding in rest)]
    return Text("\n").join([finding_view(root, True), *(later if rest else [])])
