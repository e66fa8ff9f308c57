"""Compose config groups with Hydra, once for each choice of groups, then apply the other overrides."""

import re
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
from launcher.facts.devices import platform_of_device
from launcher.facts.hardware import detect_platform
from launcher.findings import Changes
from launcher.secrets import scrub
from launcher.tables import CONF

SHIPPED_GROUPS = ("model", "platform", "parallel")
NOT_GROUPS = ("tables", "model_platform")
Choices = tuple[tuple[str, str], ...]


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
    choices = tuple((group, choice) for group, choice in point.choices.items() if choice)
    platform = _platform(point.changes, _hydra(choices, point.config_dirs)[0])
    config = with_changes(_composed(choices, platform, point.config_dirs), point.changes)
    return lifted(_resolved(config)) if "${" in repr(config) else config


def _platform(changes: Changes, config: Config) -> str:
    name, device, scheduler = (
        changes.get(key) or value_at(config, key) for key in ("platform.name", "platform.device", "scheduler")
    )
    if found := name or (device and platform_of_device(str(device))):
        return str(found).lower()
    # A login node has no devices of its own, and an unknown part is surely not a CPU.
    elsewhere = device or str(scheduler or "local").lower() != "local"
    return "cuda" if (detected := detect_platform()) == "cpu" and elsewhere else detected


def _resolved(config: Config) -> Config:
    try:
        return cast(Config, OmegaConf.to_container(OmegaConf.create(config), resolve=True))
    except (OmegaConfBaseException, RecursionError) as problem:
        raise UsageError(
            f"cannot expand {getattr(problem, 'full_key', 'a value')}: {_first_lines(problem)}"
        ) from None


@cache
def _composed(choices: Choices, platform: str, config_dirs: tuple[Path, ...]) -> Config:
    config, model = _hydra(choices, config_dirs)
    more = {}
    if value_at(config, "platform.name") is None and platform in groups()["platform"]:
        more["platform"] = platform
    if any((folder / f"model_platform/{model}_{platform}.yaml").is_file() for folder in (CONF, *config_dirs)):
        more["model_platform"] = f"{model}_{platform}"
    config = dict(_hydra(tuple((more | dict(choices)).items()), config_dirs)[0]) if more else dict(config)
    # What is chosen on the command line wins over whatever a user's other files say.
    for group, choice in choices if config_dirs else ():
        if group in ("platform", "parallel"):
            alone = _hydra(((group, choice),), config_dirs)[0].get(group, {})
            config[group] = alone if group == "parallel" else merged(config.get(group), alone)
    # Every shipped layout states tp, so its absence means that no layout was chosen.
    if "parallel" not in dict(choices) and value_at(config, "parallel.tp") is None:
        config["parallel"] = merged(value_at(config, "model.layout") or {}, config.get("parallel") or {})
    return lifted(config)


@cache
def _hydra(choices: Choices, config_dirs: tuple[Path, ...]) -> tuple[Config, str | None]:
    """The composed config, and the model that was chosen, which a user's own group may do too."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Hydra's advice on `_self_` is no fault
            added = set(dict(choices)) - {*SHIPPED_GROUPS, *NOT_GROUPS}
            config, chosen = compose_groups(dict(choices), added, config_dirs)
    except (HydraException, OmegaConfBaseException, ValueError, RecursionError) as problem:
        asked = " ".join(f"{group}={choice}" for group, choice in choices)
        raise UsageError(f"cannot compose {asked}: {_first_lines(problem)}") from None
    return config, chosen.get("model")


def _first_lines(problem: Any) -> str:
    return scrub(" ".join(re.split(r"\n\n|full_key:", str(problem))[0].split()))[:600]
