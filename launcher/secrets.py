"""Keys and tokens leave the config as it is read, so nothing later can print or record them."""

import os
import re
from typing import Any

HIDDEN = "<hidden>"
SECRET_NAME = re.compile(r"(^|[_.-])((api)?keys?|token|secret|password|passwd|credentials?|auth)$", re.I)
# Narrower, since flags also speak of a model's tokens and a cache's keys.
SECRET_SETTING = re.compile(
    r"(api|access|secret)[_-]?keys?$|secret$|password$|(hf|face|auth|access|session)[_-]?token$", re.I
)
URL_WITH_PASSWORD = re.compile(r"://[^/\s:@]*:[^/\s@]+@")
SHORTEST_SCRUBBED = 6

_held: dict[str, str] = {}


def is_secret(name: str, value: object = "") -> bool:
    return bool(SECRET_NAME.search(name) or URL_WITH_PASSWORD.search(str(value)))


def hide(variable: str, value: str) -> str:
    """Keep the value for the engine's environment, and return what stands for it."""
    if value and value != HIDDEN:
        _held[variable] = value
    return HIDDEN if value else value


def blanked(name: str, value: Any) -> Any:
    """A flag's value with every secret in it hidden for good: a command line has no safe place for one."""
    if isinstance(value, dict):
        return {key: blanked(str(key), inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [blanked(name, inner) for inner in value]
    if not isinstance(value, str):
        return value
    return HIDDEN if value and SECRET_SETTING.search(name) else URL_WITH_PASSWORD.sub(f"://{HIDDEN}@", value)


def child_env(env: dict[str, str]) -> dict[str, str]:
    """The whole environment of a child. A hidden variable that we do not hold is inherited."""
    own = {name: _held.get(name) if value == HIDDEN else value for name, value in env.items()}
    return dict(os.environ) | {name: value for name, value in own.items() if value is not None}


def secret_values(env: dict[str, str]) -> list[str]:
    values = {value for name, value in env.items() if is_secret(name, value)}
    return sorted((value for value in values if len(value) >= SHORTEST_SCRUBBED), key=len, reverse=True)


def scrub(text: str) -> str:
    for value in secret_values(dict(os.environ) | _held):
        text = text.replace(value, HIDDEN)
    return URL_WITH_PASSWORD.sub(f"://{HIDDEN}@", text)
