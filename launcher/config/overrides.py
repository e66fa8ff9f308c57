"""Hydra's override grammar: from words to sweep axes, and from changes back to words."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, Quote, QuotedString
from hydra.errors import HydraException

from launcher.config.aliases import VARIABLE_OF_FLAG, long_name
from launcher.config.schema import in_open_map, is_text, kind_of
from launcher.errors import UsageError, nearest
from launcher.secrets import HIDDEN, blanked, hide, is_secret

MAX_POINTS = 10_000
MAX_OVERRIDE_CHARS = 100_000
MAX_NESTING = 32
PLAIN_WORD = re.compile(r"[A-Za-z_/][\w./-]*", re.ASCII)
NOT_TEXT = {"true", "false", "null", "inf", "nan"}


@dataclass(frozen=True)
class Axis:
    """One override. It has several values only in a sweep."""

    key: str
    values: tuple[Any, ...]
    is_group: bool = False


def read_override(word: str, groups: dict[str, list[str]], sweep: bool) -> Axis:
    written_key, equals, text = word.partition("=")
    key = written_key.lstrip("+~")
    if len(word) > MAX_OVERRIDE_CHARS or _nesting(text) > MAX_NESTING:
        raise UsageError(
            f"{key[:60]} is past {MAX_OVERRIDE_CHARS} characters or {MAX_NESTING} nested brackets"
        )
    if not equals and not word.startswith("~"):
        if word.endswith((".yaml", ".yml")):
            raise UsageError(f"save {word} as DIR/model/NAME.yaml, and give --config-dir DIR model=NAME")
        meant = [f"{group}={word}" for group, choices in groups.items() if word in choices]
        raise UsageError(
            f"{word[:60]} is not a KEY=VALUE override." + "".join(f" Did you mean {m}?" for m in meant)
        )
    if key in groups:
        values = [None] if word.startswith("~") else _parsed(key, text, sweep, groups[key])
        return Axis(key, tuple(_choice(key, value, groups[key]) for value in values), is_group=True)
    kind = kind_of(key)
    if word.startswith("~"):
        return Axis(key, (None,))
    if variable := _secret_variable(key, text):
        quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
        return Axis(f"env.{variable}", (hide(variable, text[1:-1] if quoted else text),))
    if key == "platform.devices" and "," in text and not sweep:
        raise UsageError(
            f"{key} is a count. Pick devices with CUDA_VISIBLE_DEVICES or ASCEND_RT_VISIBLE_DEVICES."
        )
    takes_commas = key.startswith("env.") or (key.startswith("stages.") and key.endswith(".devices"))
    if takes_commas and not sweep and not text.startswith(("'", '"', "[")):
        return Axis(key, (text,))
    values = _parsed(key, text, sweep)
    if is_text(kind):  # the number 0.3 is no good for the text 0.30
        typed = text.split(",") if text.count(",") == len(values) - 1 else values
        values = [
            str(raw).strip() if isinstance(v, int | float) else v
            for v, raw in zip(values, typed, strict=True)
        ]
    if key.startswith("engine.args"):
        values = [blanked(key, value) for value in values]
    return Axis(key, tuple(values))


def without_secrets(word: str) -> str:
    key, _, text = word.partition("=")
    in_flag = "engine.args" in key and any(
        blanked(name, text) != text for name in re.findall(r"[\w-]+", word)
    )
    return f"{key}={HIDDEN}" if in_flag or _secret_variable(key.lstrip("+"), text) else word


def _secret_variable(key: str, text: str) -> str | None:
    if key.startswith("env.") and is_secret(key, text) and not text.startswith("${"):
        return key.removeprefix("env.")
    return VARIABLE_OF_FLAG.get(long_name(key.removeprefix("engine.args."))) if "${" not in text else None


def _nesting(text: str) -> int:
    depth = deepest = 0
    for bracket in re.findall(r"[][(){}]", text):
        depth += 1 if bracket in "[({" else -1
        deepest = max(deepest, depth)
    return deepest


def _parsed(key: str, text: str, sweep: bool, choices: list[str] | None = None) -> list[Any]:
    if PLAIN_WORD.fullmatch(text) and text.lower() not in NOT_TEXT:
        return [text]  # spares the grammar, which is slow to warm up
    if text.startswith(("{", "[")):
        with suppress(ValueError):  # engines' flags take JSON, whose quoted keys the grammar refuses
            return [json.loads(text)]
    try:
        override = OverridesParser.create().parse_override(f"key={text}")
    except HydraException as problem:
        return [_beyond_grammar(key, text, problem)]
    if not override.is_sweep_override():
        return [override.value()]
    if not sweep:
        raise UsageError(
            f"{key}={text} has several values. Add -m to sweep them, or quote it: \"{key}='{text}'\""
        )
    return _sweep_values(key, override, choices)


def _beyond_grammar(key: str, text: str, problem: HydraException) -> Any:
    """Plain text, such as a Chinese path, means the obvious although Hydra cannot parse it."""
    if not re.match(r"""['"[{]|\w+\(""", text):
        return text
    raise UsageError(f"cannot read the value of {key}: {str(problem).splitlines()[0]}")


def _sweep_values(key: str, override: Override, choices: list[str] | None) -> list[Any]:
    if isinstance(pattern := override.value(), Glob) and choices is not None:
        values: list[Any] = pattern.filter(choices)
    elif override.is_discrete_sweep() and not isinstance(pattern, Glob):
        found = islice(override.sweep_iterator(), MAX_POINTS + 1)
        values = [Override._convert_value(value) for value in found]
    else:
        raise UsageError(f"{key} needs a list of values, such as 1,2,4 or range(1,5)")
    if not values:
        raise UsageError(f"the sweep over {key} has no values")
    return values


def _choice(group: str, value: Any, choices: list[str]) -> str | None:
    if value is None or value in choices:
        return value
    if same := [choice for choice in choices if choice.lower() == str(value).lower()]:
        return same[0]
    hint = nearest(str(value), choices)
    if group == "model" and "/" in str(value):
        hint = f"For a hub id or a folder, use model=hf model.path={value}"
    if group == "parallel" and (axes := re.findall(r"(tp|pp|dp|dcp|pcp|usp|ring|cfg)(\d+)", str(value))):
        keys = " ".join(f"parallel.{axis.replace('usp', 'ulysses')}={degree}" for axis, degree in axes)
        hint += f" Any degree can be given as a key: parallel=single {keys}"
    raise UsageError(f"{group} has no choice {value}. {hint}")


def value_text(value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    if not isinstance(value, str):
        return json.dumps(value)
    if value == HIDDEN:
        return value
    if PLAIN_WORD.fullmatch(value) and value.lower() not in NOT_TEXT:
        return value
    return QuotedString(value, Quote.single).with_quotes()


def override_text(key: str, value: Any) -> str:
    """The override that makes one change."""
    if in_open_map(key):
        return f"~{key}" if value is None else f"+{key}={value_text(value)}"
    if isinstance(value, str) and is_text(kind_of(key)) and re.fullmatch(r"[\w./-]+", value, re.ASCII):
        return f"{key}={value}"
    return f"{key}={value_text(value)}"
