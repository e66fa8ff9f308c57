"""Known failures are data: particular ones in signatures.yaml, and broad kinds in failure_kinds.yaml."""

import re
from functools import cache
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from launcher.core.tables import table

Role = Literal["cause", "symptom", "pointer", "logged", "wrapper", "hint", "harmless"]
Phase = Literal["loading", "profiling", "capturing", "serving"]
Net = Literal["deep", "doctor", "rehearsal"]
LONGEST_MESSAGE = 8192  # the rest is not searched


class Failure(NamedTuple):
    """One error, with what is known of its circumstances."""

    message: str
    stack: str = ""  # the frames of its traceback, innermost first
    phase: Phase | None = None


class Variant(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Advice that replaces a signature's own in some circumstances."""

    message: str
    fix: str
    phase: Phase | None = None
    context: str = ""
    overrides: tuple[str, ...] = ()
    rule: str | None = None


class Signature(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The opening comment of signatures.yaml explains the fields."""

    code: str
    pattern: str
    examples: tuple[str, ...]
    role: Role = "cause"
    message: str = ""
    fix: str = ""
    overrides: tuple[str, ...] = ()
    rule: str | None = None
    cues: tuple[str, ...] = ()
    source: str = ""
    stack: str = ""
    net: Net | None = None
    variants: tuple[Variant, ...] = ()
    additions: dict[str, str] = {}

    def fitted(self, failure: Failure) -> "Signature":
        """With the advice for this failure's phase, device and engine."""
        context = f"{failure.message}\n{failure.stack}"
        fitting = (
            v for v in self.variants if v.phase in (None, failure.phase) and _found(v.context, context)
        )
        advice = next(fitting, None) or self
        added = [text for pattern, text in self.additions.items() if _found(pattern, context)]
        fix = " ".join([advice.fix, *added])
        return replace(self, message=advice.message, fix=fix, overrides=advice.overrides, rule=advice.rule)


@cache
def all_signatures() -> list[Signature]:
    return msgspec.convert(table("signatures"), list[Signature])


@cache
def all_kinds() -> list[Signature]:
    return msgspec.convert(table("failure_kinds"), list[Signature])


def signatures() -> list[Signature]:
    """Those that a diagnosis can name, with the kinds."""
    return [one for one in (*all_signatures(), *all_kinds()) if one.role != "harmless"]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("\n", ""))


def _found(pattern: str, text: str) -> bool:
    return _compiled(pattern).search(text) is not None


def signature_of(line: str) -> Signature | None:
    return next((one for one in all_signatures() if _found(one.pattern, line)), None)


def kind_of(failure: Failure) -> Signature | None:
    """The broad kind of an error that has no signature."""
    fitting = (kind for kind in all_kinds() if _found(kind.pattern, failure.message))
    return next((kind for kind in fitting if _found(kind.stack, failure.stack)), None)


def advice_for(message: str, stack: str = "") -> str | None:
    """What an exception during start-up means and what to do, for text such as "ValueError: ...".

    `stack` is the traceback's frames, innermost first. Some kinds are told by them.
    """
    failure = Failure(message[:LONGEST_MESSAGE].strip(), stack, "loading")
    known = signature_of(failure.message)
    if known is None or known.role in ("wrapper", "hint", "harmless"):
        known = kind_of(failure)
    if known is None:
        return None
    advice = known.fitted(failure)
    return f"{advice.message[0].upper()}{advice.message[1:]}. {advice.fix}"
