"""Changes to a plain config, by dotted key. The input is never altered."""

import re
from typing import Any

from launcher.config.schema import Config, split_role
from launcher.core.findings import Changes

LABELS = "kubernetes.node_selector."  # their names hold dots


def _parts(key: str) -> list[str]:
    return key.split(".", 2 if key.startswith(LABELS) else -1)


def value_at(config: Any, key: str) -> Any:
    for name in _parts(key):
        config = config.get(name) if isinstance(config, dict) else None
    return config


def with_value(config: Config, key: str, value: Any) -> Config:
    """None removes the key, which restores its default. A map is merged, as Hydra does."""
    return _with_value(config, value, *_parts(key))


def _with_value(config: Config, value: Any, name: str, *rest: str) -> Config:
    old = config.get(name)
    if rest:
        if value is None and not isinstance(old, dict):
            return config
        return config | {name: _with_value(old if isinstance(old, dict) else {}, value, *rest)}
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
        if isinstance(value, dict) and split_role(prefix)[1] != "engine.args.":
            flat |= flattened(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat
