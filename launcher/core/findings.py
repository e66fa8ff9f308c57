"""What a rule reports, and the verdict that follows."""

import re
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

Severity = Literal["error", "warning", "note"]
Verdict = Literal["accept", "warn", "reject"]
# Dotted keys and their new values. None removes an entry of `env` or `engine.args`.
Changes = dict[str, Any]
# How a note says that a check was left out, as against made on an assumption.
SKIPPED_CHECK = re.compile(r"\b(not checked|skipped)\b")


class Report(Struct, frozen=True):
    """A rule's raw report. The judge tries `options` in order and keeps one that clears it."""

    severity: Severity
    message: str
    fix: str = ""
    options: tuple[Changes, ...] = ()


Reports = list[tuple[str, Report]]  # by rule code


class Finding(Struct, frozen=True):
    code: str
    severity: Severity
    message: str
    fix: str = ""
    overrides: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()  # the values at fault, and where each came from


def error(message: str, fix: str, *options: Changes) -> Report:
    """It cannot start, will corrupt its output, or will silently not do what was asked."""
    return Report("error", message, fix, options)


def warning(message: str, fix: str, *options: Changes) -> Report:
    """A known defect can hit it, it is tight, or the rule is unsure."""
    return Report("warning", message, fix, options)


def note(message: str, fix: str = "") -> Report:
    """An assumption, or a check that was left out for want of facts: then it says "not checked"."""
    return Report("note", message, fix)


def strictly(problem: Report) -> Report:
    """Under --strict, what was not checked does not pass."""
    skipped = problem.severity == "note" and SKIPPED_CHECK.search(problem.message)
    return replace(problem, severity="warning") if skipped else problem


def verdict(findings: Iterable[Finding], strict: bool = False) -> Verdict:
    severities = {finding.severity for finding in findings}
    if "error" in severities or (strict and "warning" in severities):
        return "reject"
    return "warn" if "warning" in severities else "accept"
