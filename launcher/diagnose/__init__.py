"""Name the first real error in an engine's log."""

import sys
from pathlib import Path

from launcher.core.errors import UsageError
from launcher.diagnose.causes import find_causes
from launcher.diagnose.events import LogFinding
from launcher.facts.failures import Signature, signatures

__all__ = ["LogFinding", "Signature", "diagnose", "signatures"]


def diagnose(path: Path) -> list[LogFinding]:
    """The log's errors, root cause first. Empty for a healthy log. `-` is standard input."""
    try:
        if str(path) == "-":
            return find_causes(sys.stdin.buffer)
        with path.open("rb") as stream:
            return find_causes(stream)
    except OSError as problem:
        raise UsageError(f"cannot read {path}: {problem.strerror}") from None
