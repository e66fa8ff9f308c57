"""The doctor's checks: on one screen, or as text for a bug report."""

import os
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from rich.text import Text

from launcher.cli.show.console import counted, printable
from launcher.cli.show.findings import STYLE
from launcher.core.secrets import is_secret
from launcher.diagnose.doctor import Check

# Only names of this kind are reported, and only values that cannot be a key, a path or an address.
REPORTED_VARIABLE = re.compile(r"(CUDA|NCCL|GLOO|HCCL|ASCEND|VLLM|PYTORCH|TORCH|HF|OMP)_\w+")
PLAIN_VALUE = re.compile(
    r"\d{1,5}(,\d{1,2})*|(?i:true|false|info|warn|debug|auto|spawn|fork|aiv)|\w+:(True|False)"
)


def doctor_view(checks: Sequence[Check]) -> Text:
    text, width = Text(), max(len(check.name) for check in checks)
    for section, members in groupby(checks, lambda check: check.section):
        text.append(f"{printable(section)}\n", "bold")
        for check in members:
            text.append(f"  {check.status:8}", STYLE.get(check.status, "green"))
            text.append(f"{check.name:{width}}  {printable(check.detail)}\n")
            if check.fix and check.status != "ok":
                text.append(f"{'':{width + 12}}fix: {check.fix}\n", "green")
    errors, warnings = (sum(check.status == status for check in checks) for status in ("error", "warning"))
    return text.append(f"\n{counted(errors, 'error')}, {counted(warnings, 'warning')}", "bold")


def bug_report(checks: Sequence[Check]) -> str:
    variables = [
        f"  {name}={value if PLAIN_VALUE.fullmatch(value) and not is_secret(name) else '(set)'}"
        for name, value in sorted(os.environ.items())
        if REPORTED_VARIABLE.fullmatch(name)
    ]
    text = "\n".join(
        ["```text", doctor_view(checks).plain, "", "variables", *(variables or ["  none"]), "```"]
    )
    home = str(Path.home())
    return text.replace(f"{home}/", "~/") if home != "/" else text
