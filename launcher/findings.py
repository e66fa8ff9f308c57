"""What a rule reports, and the verdict that follows."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

Severity = Literal["error", "warning", "note"]
Verdict = Literal["accept", "warn", "reject"]
# Dotted keys and their new values. None removes an entry of `env` or `engine.args`.
Changes = dict[str, Any]


class Problem(Struct, frozen=True):
    """A rule's raw report. The judge tries `options` in order and keeps one that clears it."""

    severity: Severity
    message: str
    fix: str = ""
    options: tuple[Changes, ...] = ()


class Finding(Struct, frozen=True):
    code: str
    severity: Severity
    message: str
    fix: str = ""
    overrides: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()  # the values at fault, and where each came from


def error(message: str, fix: str, *options: Changes) -> Problem:
    """It cannot start, will corrupt its output, or will silently not do what was asked."""
    return Problem("error", message, fix, options)


def warning(message: str, fix: str, *options: Changes) -> Problem:
    """A known defect can hit it, it is tight, or the rule is unsure."""
    return Problem("warning", message, fix, options)


def note(message: str, fix: str = "") -> Problem:
    """An assumption, or a check that was skipped for want of facts."""
    return Problem("note", message, fix)


def verdict(findings: Iterable[Finding], strict: bool = False) -> Verdict:
    severities = {finding.severity for finding in findings}
    if "error" in severities or (strict and "warning" in severities):
        return "reject"
    return "warn" if "warning" in severities else "accept"
