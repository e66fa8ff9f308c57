"""Compose config groups with Hydra, once for each choice of groups, then apply the other overrides."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, cast

from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from launcher.config.aliases import lifted, with_changes
from launcher.config.edit import merged, value_at
from launcher.config.hydra_groups import compose_groups
from launcher.config.overrides import MAX_POINTS, Axis, override_text, read_override
from launcher.config.schema import Config
from launcher.errors import UsageError
from launcher.facts.hardware import detect_platform
from launcher.findings import Changes
from launcher.secrets import scrub
from launcher.tables import CONF

SHIPPED_GROUPS = ("model", "platform", "parallel")
NOT_GROUPS = ("tables", "model_platform")


@dataclass(frozen=True)
class Point:
    """One launch as the user asked for it."""

    choices: dict[str, str | None] = field(default_factory=dict)
    changes: Changes = field(default_factory=dict)
    config_dirs: tuple[Path, ...] = ()

    @property
    def overrides(self) -> list[str]:
        chosen = [f"{'' if g in SHIPPED_GROUPS else '+'}{g}={c or 'null'}" for g, c in self.choices.items()]
        return chosen + [override_text(key, value) for key, value in self.changes.items()]


@cache
def groups(config_dirs: tuple[Path, ...] = ()) -> dict[str, list[str]]:
    found: dict[str, set[str]] = {}
    for folder in dict.fromkeys((CONF, *config_dirs)):
        if not folder.is_dir():
            raise UsageError(f"--config-dir {folder} is not a folder")
        for path in folder.glob("*/*.yaml"):
            if folder != CONF and (CONF / path.relative_to(folder)).exists():
                raise UsageError(f"{path} has the name of a shipped config, which would hide it. Rename it.")
            found.setdefault(path.parent.name, set()).add(path.stem)
    return {group: sorted(choices) for group, choices in sorted(found.items()) if group not in NOT_GROUPS}


def expand(words: Sequence[str], config_dirs: Sequence[Path] = (), sweep: bool = False) -> Iterator[Point]:
    """The points that the overrides stand for, the last override varying fastest."""
    folders = tuple(folder.resolve() for folder in config_dirs)
    by_key: dict[str, Axis] = {}
    for word in words:
        axis = read_override(word, groups(folders), sweep)
        by_key.pop(axis.key, None)  # a repeated key takes its last value and its last place
        by_key[axis.key] = axis
    axes = list(by_key.values())
    if prod(len(axis.values) for axis in axes) > MAX_POINTS:
        raise UsageError(f"this sweep has more than the limit of {MAX_POINTS:,} points. Split it.")
    for values in product(*(axis.values for axis in axes)):
        pairs = list(zip(axes, values, strict=True))
        choices = {axis.key: value for axis, value in pairs if axis.is_group}
        yield Point(choices, {axis.key: value for axis, value in pairs if not axis.is_group}, folders)


def config_of(point: Point) -> Config:
    base = _composed(tuple(point.choices.items()), point.config_dirs)
    config = with_changes(base, point.changes)
    return lifted(_resolved(config)) if "${" in repr(config) else config


def _resolved(config: Config) -> Config:
    try:
        return cast(Config, OmegaConf.to_container(OmegaConf.create(config), resolve=True))
    except (OmegaConfBaseException, RecursionError) as problem:
        raise UsageError(f"cannot expand ${{...}}: {_first_lines(problem)}") from None


@cache
def _composed(choices: tuple[tuple[str, str | None], ...], config_dirs: tuple[Path, ...]) -> Config:
    config = _hydra(dict(choices), config_dirs)
    if value_at(config, "platform.name") is None:
        config = _hydra({"platform": detect_platform()} | dict(choices), config_dirs)
    # Every shipped layout states tp, so its absence means that no layout was chosen.
    if not dict(choices).get("parallel") and value_at(config, "parallel.tp") is None:
        config["parallel"] = merged(value_at(config, "model.layout") or {}, config.get("parallel") or {})
    return lifted(config)


def _hydra(choices: dict[str, str | None], config_dirs: tuple[Path, ...]) -> Config:
    chosen = {group: choice for group, choice in choices.items() if choice}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Hydra's advice on `_self_` is no fault
            return compose_groups(chosen, set(chosen) - set(SHIPPED_GROUPS), config_dirs)
    except (HydraException, OmegaConfBaseException, ValueError, RecursionError) as problem:
        asked = " ".join(f"{group}={choice}" for group, choice in chosen.items())
        raise UsageError(f"cannot compose {asked}: {_first_lines(problem)}") from None


def _first_lines(problem: Any) -> str:
    return scrub(" ".join(str(problem).split("\n\n")[0].split()))[:600]
