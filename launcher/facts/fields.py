"""Typed reads from a config that anyone may have written. What is absent or malformed reads as nothing."""

from typing import Any

Config = dict[str, Any]
MAX_NUMBER = 2**40


def count(config: Config, *names: str) -> int | None:
    """The first of these keys that holds a positive whole number, or a list that starts with one."""
    for name in names:
        value = config.get(name)
        if isinstance(value, list) and value:
            value = value[0]
        if isinstance(value, int | float) and value is not True and 1 <= value < MAX_NUMBER:
            return int(value)
    return None


def section(config: Config, *names: str) -> Config:
    return next((config[name] for name in names if isinstance(config.get(name), dict) and config[name]), {})


def word(config: Config, *names: str) -> str | None:
    return next((config[name] for name in names if isinstance(config.get(name), str) and config[name]), None)


def items(config: Config, *names: str) -> list[Any]:
    return next((config[name] for name in names if isinstance(config.get(name), list) and config[name]), [])
