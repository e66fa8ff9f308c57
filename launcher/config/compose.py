"""Compose config groups with Hydra, once for each choice of groups, then apply the other overrides."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise, product
from math import prod
from pathlib import Path

from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from launcher.config.aliases import with_changes, with_flags_as_keys
from launcher.config.edit import merged, value_at, with_value
from launcher.config.hydra_groups import compose_groups
from launcher.config.interpolation import interpolated, reason_of
from launcher.config.overrides import MAX_POINTS, Axis, read_override, shown_override, without_secrets
from launcher.config.schema import Config
from launcher.core.call import cached_for_call
from launcher.core.errors import UsageError
from launcher.core.findings import Changes
from launcher.core.spec import Serve
from launcher.core.tables import CONF
from launcher.facts.devices import platform_of_device
from launcher.facts.gres import allocation_of
from launcher.facts.hardware import detect_platform

SHIPPED_GROUPS = ("model", "platform", "parallel")
NOT_GROUPS = ("tables", "model_platform")
NOT_A_CHARACTER = re.compile(r"[\0\ud800-\udfff]")
Choices = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Point:
    """One launch as the user asked for it."""

    choices: dict[str, str | None] = field(default_factory=dict)
    changes: Changes = field(default_factory=dict)
    config_dirs: tuple[Path, ...] = ()
    varied: frozenset[str] = frozenset()  # the keys and groups that differ between a sweep's points

    @property
    def overrides(self) -> list[str]:
        chosen = [f"{'' if g in SHIPPED_GROUPS else '+'}{g}={c or 'null'}" for g, c in self.choices.items()]
        return chosen + [shown_override(key, value) for key, value in self.changes.items()]


@cached_for_call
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
    for before, word in pairwise(["", *words]):
        if "=" not in word and not word.startswith("~") and without_secrets(f"{before}x") != f"{before}x":
            raise UsageError(
                f"the word after {before.partition('=')[0]} is no override. Quote a key that holds a space, "
                "and give several keys as [A,B]."
            )
        axis = read_override(word, groups(folders), sweep)
        by_key.pop(axis.key, None)  # a repeated key takes its last value and its last place
        by_key[axis.key] = axis
    axes = list(by_key.values())
    if prod(len(axis.values) for axis in axes) > MAX_POINTS:
        raise UsageError(f"this sweep has more than the limit of {MAX_POINTS:,} points. Split it.")
    varied = frozenset(axis.key for axis in axes if len(axis.values) > 1)
    for values in product(*(axis.values for axis in axes)):
        pairs = list(zip(axes, values, strict=True))
        choices = {axis.key: value for axis, value in pairs if axis.is_group}
        yield Point(choices, {axis.key: value for axis, value in pairs if not axis.is_group}, folders, varied)


def config_of(point: Point) -> Config:
    choices = tuple((group, choice) for group, choice in point.choices.items() if choice)
    platform = _platform(point.changes, _hydra(choices, point.config_dirs)[0])
    config = with_changes(_composed(choices, platform, point.config_dirs), point.changes)
    config = with_flags_as_keys(interpolated(config)) if "${" in repr(config) else config
    _require_plain_text("", config)
    for key in ("engine.quantization", "model.lora", "model.transformer"):
        if value_at(config, key) in ("none", "None", "false", "off"):  # as for engine.cache
            config = with_value(config, key, None)
    return _for_hosts(config, point.changes) if str(config.get("scheduler")).lower() == "ssh" else config


def _for_hosts(config: Config, typed: Changes) -> Config:
    hosts = value_at(config, "cluster.hosts")
    outranks_preset = "cluster.hosts" in typed and "platform.nodes" not in typed
    if hosts and (outranks_preset or value_at(config, "platform.nodes") is None):
        count = len(hosts) if isinstance(hosts, list | tuple) else 1
        config = with_value(config, "platform.nodes", min(count, 4096))
    # The default stands for the node's own address, so a record must spell the user's loopback otherwise.
    if value_at(config, "serve.host") == Serve().host:
        config = with_value(config, "serve.host", "localhost")
    return config


def _require_plain_text(key: str, value: object) -> None:
    """An escape in JSON or YAML can spell what no command line, variable or file name can carry."""
    if isinstance(value, dict):
        for name, one in value.items():
            _require_plain_text(key, name)
            _require_plain_text(f"{key}.{name}", one)
    elif isinstance(value, list | tuple):
        for one in value:
            _require_plain_text(key, one)
    elif isinstance(value, str) and NOT_A_CHARACTER.search(value):
        raise UsageError(f"{key[1:] or 'a key'} holds a NUL or half of a surrogate pair. Take it out.")


def _platform(changes: Changes, config: Config) -> str:
    keys = ("platform.name", "platform.device", "scheduler", "slurm.gres")
    name, device, scheduler, gres = (changes.get(key) or value_at(config, key) for key in keys)
    allocated = allocation_of({"gres": gres}).platform if str(scheduler).lower() == "slurm" else None
    if found := name or (device and platform_of_device(str(device))) or allocated:
        return str(found).lower() if str(found).lower() in groups()["platform"] else ""
    if str(scheduler).lower() == "ssh":  # this machine's devices say nothing of the hosts'
        return "cuda"
    # A login node has no devices of its own, and an unknown part is surely not a CPU.
    elsewhere = device or str(scheduler or "local").lower() != "local"
    return "cuda" if (detected := detect_platform()) == "cpu" and elsewhere else detected


@cached_for_call
def _composed(choices: Choices, platform: str, config_dirs: tuple[Path, ...]) -> Config:
    config, model = _hydra(choices, config_dirs)
    more = {}
    if value_at(config, "platform.name") is None and platform in groups()["platform"]:
        more["platform"] = platform
    if any((folder / f"model_platform/{model}_{platform}.yaml").is_file() for folder in (CONF, *config_dirs)):
        more["model_platform"] = f"{model}_{platform}"
    if more or config_dirs:
        config = _hydra(tuple((more | dict(choices)).items()), config_dirs, platform)[0]
    config = dict(config)
    # What is chosen on the command line wins over whatever a user's other files say.
    for group, choice in choices if config_dirs else ():
        if group in ("platform", "parallel"):
            alone = _hydra(((group, choice),), config_dirs)[0].get(group, {})
            config[group] = alone if group == "parallel" else merged(config.get(group), alone)
    # Every shipped layout states tp, so its absence means that no layout was chosen.
    if "parallel" not in dict(choices) and value_at(config, "parallel.tp") is None:
        config["parallel"] = merged(value_at(config, "model.layout") or {}, config.get("parallel") or {})
    return with_flags_as_keys(config)


def _hydra(choices: Choices, config_dirs: tuple[Path, ...], platform: str = "") -> tuple[Config, str | None]:
    """The composed config, and the model that was chosen, which a user's own group may do too."""
    return _from_files(choices, config_dirs, platform) if config_dirs else _from_shipped(choices, platform)


@cache  # unlike a user's files, these do not change between calls
def _from_shipped(choices: Choices, platform: str) -> tuple[Config, str | None]:
    return _from_files(choices, (), platform)


@cached_for_call
def _from_files(choices: Choices, config_dirs: tuple[Path, ...], platform: str) -> tuple[Config, str | None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Hydra's advice on `_self_` is no fault
            added = set(dict(choices)) - {*SHIPPED_GROUPS, *NOT_GROUPS}
            config, chosen = compose_groups(dict(choices), added, config_dirs, platform)
    except (HydraException, OmegaConfBaseException, ValueError, RecursionError) as problem:
        asked = " ".join(f"{group}={choice}" for group, choice in choices)
        raise UsageError(f"cannot compose {asked}: {reason_of(problem)}") from None
    return config, chosen.get("model")
