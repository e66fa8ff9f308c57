"""An error of a log, and the finding that gives its advice."""

from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct

from launcher.core.findings import Severity
from launcher.diagnose.lines import presentable
from launcher.facts.failures import Failure, Phase, Role, Signature, kind_of

UNKNOWN = Signature(
    "unknown-error",
    "",
    (),
    fix="Read the log from this line upward. `launch doctor` checks the installation.",
)
NETS = {
    "deep": "`launch check --deep -- COMMAND` tries a change without loading the weights.",
    "doctor": "`launch doctor` checks the packages and the toolchain.",
    "rehearsal": "`--rehearse` tries a change on a miniature.",
}


class LogFinding(Struct, frozen=True):
    code: str
    severity: Severity
    message: str  # the log's own words
    fix: str
    overrides: tuple[str, ...]
    line: int  # from 1
    rank: int | None
    repeats: int  # how often the log has it, on any rank
    rule: str | None  # the rule that refuses or warns of this beforehand
    meaning: str = ""  # of a known signature
    process: str | None = None
    node: int | None = None
    phase: Phase | None = None
    raised_at: str | None = None  # the innermost frame of its traceback


class Match(NamedTuple):
    role: Role
    signature: Signature | None
    key: str  # the same for the repeats of an error


@dataclass
class Event:
    match: Match
    number: int
    text: str
    rank: int | None
    process: str | None
    node: int | None
    stack: str = ""
    phase: Phase | None = None
    in_request: bool = False  # raised in a ready server's front end, which outlives it
    repeats: int = 1
    survived: bool = False  # the server became ready afterwards
    superseded: bool = False  # it led to a known error, which says more


def finding_of(event: Event, severity: Severity) -> LogFinding:
    failure = Failure(event.text, event.stack, event.phase)
    known = event.match.signature
    if known is None or known.role == "wrapper":  # a wrapper may quote its cause
        known = kind_of(failure) or known or UNKNOWN
    known = known.fitted(failure)
    return LogFinding(
        known.code,
        severity,
        presentable(event.text),
        f"{known.fix} {NETS[known.net]}" if known.net else known.fix,
        known.overrides,
        event.number,
        event.rank,
        event.repeats,
        known.rule,
        known.message,
        event.process,
        event.node,
        event.phase,
        presentable(event.stack.partition("\n")[0]) or None,
    )
