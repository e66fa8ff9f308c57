"""Changes to a plain config, by dotted key. The input is never altered."""

import re
from typing import Any

from launcher.config.schema import Config
from launcher.core.findings import Changes


def value_at(config: Any, key: str) -> Any:
    for name in key.split("."):
        config = config.get(name) if isinstance(config, dict) else None
    return config


def with_value(config: Config, key: str, value: Any) -> Config:
    """None removes the key, which restores its default. A map is merged, as Hydra does."""
    name, _, rest = key.partition(".")
    old = config.get(name)
    if rest:
        if value is None and not isinstance(old, dict):
            return config
        return config | {name: with_value(old if isinstance(old, dict) else {}, rest, value)}
    if value is None:
        return {other: kept for other, kept in config.items() if other != name}
    return config | {name: merged(old, value)}


def merged(base: Any, top: Any) -> Any:
    if isinstance(base, dict) and isinstance(top, dict):
        return base | {name: merged(base.get(name), value) for name, value in top.items()}
    return top


def literal(value: Any) -> Any:
    """Escape what OmegaConf would expand."""
    if isinstance(value, dict):
        return {name: literal(one) for name, one in value.items()}
    if isinstance(value, list | tuple):
        return [literal(one) for one in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def flattened(config: Config, prefix: str = "") -> Changes:
    flat: Changes = {}
    for name, value in config.items():
        if isinstance(value, dict) and prefix != "engine.args.":
            flat |= flattened(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat
