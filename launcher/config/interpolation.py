"""Expand `${...}`. What it copies from a secret is a secret too."""

import os
import re
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import GrammarParseError, OmegaConfBaseException

from launcher.config.schema import Config, secrets_in
from launcher.core.errors import UsageError
from launcher.core.secrets import Secret, is_secret, scrub

READ_VARIABLE = re.compile(r"oc\.env:\s*(\w+)")


def interpolated(config: Config) -> Config:
    try:
        expanded: Any = OmegaConf.to_container(OmegaConf.create(config), resolve=True)
    except (OmegaConfBaseException, RecursionError) as problem:
        raise UsageError(
            f"cannot expand {getattr(problem, 'full_key', 'a value')}: {reason_of(problem)}"
        ) from None
    exported = {name: os.environ.get(name, "") for name in READ_VARIABLE.findall(repr(config))}
    secrets = {value for name, value in exported.items() if value and is_secret(name, value)}
    return _with_copies_marked("", config, expanded, secrets | set(secrets_in(expanded).values()))


def _with_copies_marked(key: str, written: Any, value: Any, secrets: set[str]) -> Any:
    """`value` is what `written` expanded to. One reference may stand for a whole map or list."""
    if "${" not in str(written):
        return value
    if isinstance(value, dict):
        inner = written if isinstance(written, dict) else dict.fromkeys(value, written)
        return {
            name: _with_copies_marked(f"{key}.{name}", inner[name], value[name], secrets) for name in value
        }
    if isinstance(value, list):
        pairs = zip(
            written if isinstance(written, list | tuple) else [written] * len(value), value, strict=True
        )
        return [_with_copies_marked(key, source, one, secrets) for source, one in pairs]
    if not any(secret in str(value) for secret in secrets):
        return value
    if not key.startswith((".env.", ".engine.args.")):
        raise UsageError(
            f"{key[1:]} would copy a key or password into the plan and the records. Only `env` may hold one."
        )
    return Secret(value)


def reason_of(problem: Exception) -> str:
    if isinstance(problem, GrammarParseError):  # its own words quote the value, which may be a password
        return f"a `${{` in {problem.full_key or 'a value'} opens no reference. For text, write `\\${{`."
    return scrub(" ".join(re.split(r"\n\n|full_key:", str(problem))[0].split()))[:600]
