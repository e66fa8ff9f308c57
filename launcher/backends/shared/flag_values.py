"""Whether a flag's parser takes a value."""

import json
import re
from typing import Any

from msgspec import Struct

from launcher.backends.shared.flags import load_json, typed_value
from launcher.core.errors import nearest
from launcher.core.secrets import is_secret
from launcher.facts.flags import Flag

EXPECTED = {
    "int": "a whole number",
    "size": "a whole number, or a size such as 32k",
    "length": "a whole number, a size such as 32k, or auto",
    "float": "a number",
    "boolean": "true or false",
}


class Fault(Struct, frozen=True):
    what: str
    fix: str
    mended: dict[str, Any] = {}  # new values, by ".key" within the flag or "" for the whole; None removes


def value_fault(flag: Flag, value: Any) -> Fault | None:
    if flag.kind == "switch":
        meant = str(value).lower() not in ("false", "0", "no", "off")
        return None if isinstance(value, bool) else Fault("takes no value", "Give it alone.", {"": meant})
    if isinstance(value, bool):
        return None if flag.count in ("?", "*") else Fault("needs a value", "Give it one.", {"": None})
    items = value if flag.is_list and isinstance(value, list) else [value]
    return next(filter(None, (_item_fault(flag, item) for item in items)), None)


def _item_fault(flag: Flag, value: Any) -> Fault | None:
    text = str(value)[:80]
    shown = "that" if is_secret(flag.name, value) else repr(text)
    if flag.nullable and value in ("", "None"):
        return None
    if flag.choices and text not in flag.choices:
        # Only a respelling is offered as a change: the nearest choice to bf16 is float16.
        same = [choice for choice in flag.choices if _bare(choice) == _bare(text)]
        listed = f"Choose from: {', '.join(flag.choices)}."
        return Fault(f"cannot be {shown}", listed, {"": typed_value(flag, same[0])} if same else {})
    if isinstance(value, dict) and flag.keys and (extra := [key for key in value if key not in flag.keys]):
        name = str(extra[0])[:80]
        return Fault(f"has no key {name!r}", nearest(name, flag.keys), {f".{key}": None for key in extra})
    if not isinstance(value, str):
        return None
    if flag.kind in EXPECTED and typed_value(flag, value) == value and value.lower() not in ("inf", "-inf"):
        return Fault(f"takes {EXPECTED[flag.kind]}, not {shown}", "Correct the value.")
    return _json_fault(value) if flag.kind == "json" else None


def _bare(word: str) -> str:
    return re.sub(r"[-_\s]", "", word.lower()).replace("bf16", "bfloat16").replace("fp16", "float16")


def _json_fault(text: str) -> Fault | None:
    try:
        load_json(text)
    except ValueError as reason:
        if re.fullmatch(r"\w+=\d{1,9}(,\w+=\d{1,9})*", text):
            pairs = {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", text)}
            return Fault("takes JSON, not key=value pairs", f"Write '{json.dumps(pairs)}'.", {"": pairs})
        # The value is not shown: a connector's JSON may hold a key.
        return Fault(f"takes JSON, and this is not: {reason}", "Put double quotes in it, single ones around.")
    return None
