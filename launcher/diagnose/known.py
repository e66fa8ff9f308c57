"""Known failures are data: conf/tables/signatures.yaml, one entry each."""

import re
from functools import cache
from typing import Literal

import msgspec

from launcher.core.tables import table

Role = Literal["cause", "symptom", "pointer", "logged", "wrapper", "hint", "harmless"]


class Signature(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    code: str
    pattern: str
    examples: tuple[str, ...]
    role: Role = "cause"
    message: str = ""
    fix: str = ""
    overrides: tuple[str, ...] = ()
    rule: str | None = None  # the rule that refuses or warns of this beforehand
    cues: tuple[str, ...] = ()  # lower-case text of lines that do not look like errors
    source: str = ""


@cache
def all_signatures() -> list[Signature]:
    return msgspec.convert(table("signatures"), list[Signature])


def signatures() -> list[Signature]:
    """Those that a diagnosis can name."""
    return [signature for signature in all_signatures() if signature.role != "harmless"]


@cache
def _compiled() -> list[tuple[re.Pattern[str], Signature]]:
    return [(re.compile(one.pattern.replace("\n", "")), one) for one in all_signatures()]


def signature_of(text: str) -> Signature | None:
    return next((signature for pattern, signature in _compiled() if pattern.search(text)), None)
