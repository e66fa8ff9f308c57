"""The paths, tests and templates of the rule tables. docs/architecture.md describes them."""

import re
from functools import cache
from math import prod
from operator import gt, lt
from typing import Any

from launcher.core.command import UNKNOWN
from launcher.core.launch import Launch
from launcher.core.releases import COMPARISONS

Conditions = dict[str, Any]
BOUNDS = re.compile(r"([<>]=?)([\d.]+)(?:,|$)")
REFERENCE = re.compile(r"\{([\w.*-]+)\}")


def look_up(launch: Launch, path: str) -> Any:
    """A dotted path starts at one of the backend's terms, or else at the launch. None where it ends early."""
    first, *rest = path.split(".")
    term = launch.backend.terms.get(first)
    value = term(launch) if term else getattr(launch, first)
    for name in rest:
        value = value.get(name) if isinstance(value, dict) else getattr(value, name, None)
    return value


def met(conditions: Conditions, launch: Launch) -> bool:
    for key, wanted in conditions.items():
        if key == "uses":
            held = launch.uses(wanted)
        elif key == "any":
            held = any(met(one, launch) for one in wanted)
        elif key == "not":
            held = not met(wanted, launch)
        else:
            held = _passes(look_up(launch, key), wanted, launch)
        if not held:
            return False
    return True


def _passes(value: Any, test: Any, launch: Launch) -> bool:
    match test:
        case bool():
            return bool(value) is test
        case list():
            return any(_passes(value, one, launch) for one in test)
        case dict():
            return all(_passes_named(value, name, operand, launch) for name, operand in test.items())
        case str() if bounds := _bounds(test):
            return isinstance(value, int | float) and all(COMPARISONS[sign](value, n) for sign, n in bounds)
    return bool(value == value_of(test, launch))


def _passes_named(value: Any, name: str, operand: Any, launch: Launch) -> bool:
    match name:
        case "not":
            return not _passes(value, operand, launch)
        case "is":
            return value is operand
        case "matches":
            return value is not None and re.search(operand, str(value), re.IGNORECASE) is not None
        case "known":
            return UNKNOWN not in str(value)
        case "json":
            return isinstance(value, dict) and bool(value)
        case "above" | "below" | "divides":  # of two whole numbers; anything else fails them
            other = value_of(operand, launch)
            if type(value) is not int or type(other) is not int or min(value, other) < 1:
                return False
            return other % value == 0 if name == "divides" else (gt if name == "above" else lt)(value, other)
    raise ValueError(f"there is no test named {name}")


@cache
def _bounds(text: str) -> list[tuple[str, float]]:
    return [] if BOUNDS.sub("", text) else [(sign, float(edge)) for sign, edge in BOUNDS.findall(text)]


def value_of(given: Any, launch: Launch) -> Any:
    """A whole "{path}" stands for the value there, and "{path*path}" for a product."""
    found = isinstance(given, str) and REFERENCE.fullmatch(given)
    if not found:
        return given
    if "*" not in found[1]:
        return look_up(launch, found[1])
    return prod(int(part) if part.isdecimal() else look_up(launch, part) for part in found[1].split("*"))


def filled(template: str, launch: Launch) -> str:
    return REFERENCE.sub(lambda found: str(value_of(found[0], launch)), template)
