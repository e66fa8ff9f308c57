"""The devices and nodes that Slurm's options ask for."""

import re
from collections.abc import Mapping
from math import ceil
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from launcher.core.platforms import ACCELERATORS
from launcher.core.spec import PlatformName, RunSpec
from launcher.facts.devices import device_named

PLATFORM_OF_GRES: dict[str, PlatformName] = {platform.gres: platform.name for platform in ACCELERATORS}
COUNT = re.compile(r"\d{1,4}", re.ASCII)
MOST = 4096


class Allocation(Struct, frozen=True):
    """None stands for what the options leave open."""

    platform: PlatformName | None = None  # None for a plain `gpu`, which sites also call their NPUs
    device: str | None = None  # the type, where the device table knows it
    per_node: int | None = None
    nodes: int | None = None
    option: str = ""  # the one that gives the count, such as --gres=gpu:h100:4


def allocation_of(options: Mapping[str, object]) -> Allocation:
    """`options` are those of sbatch or srun, by long name without the dashes. It never raises."""
    given = {name: str(value) for name, value in options.items() if value is not None and value is not False}
    nodes, tasks = _count(given.get("nodes")), _count(given.get("ntasks"))
    for name in ("gres", "gpus-per-node", "gpus-per-task", "gpus", "gpus-per-socket"):
        entries = [
            _entry(text if name == "gres" else f"gpu:{text}") for text in given.get(name, "").split(",")
        ]
        if name not in given or not (requests := [entry for entry in entries if entry]):
            continue
        counts = [count for _, _, count in requests]
        count = None if None in counts or name == "gpus-per-socket" else sum(filter(None, counts))
        if count and name == "gpus-per-task":
            on_node = _count(given.get("ntasks-per-node")) or (ceil(tasks / (nodes or 1)) if tasks else 1)
            count *= on_node
        elif count and name == "gpus":
            count = ceil(count / (nodes or 1))
        # sbatch gives an exclusive job every device of its nodes, however few it asks for.
        count = None if "exclusive" in given or not count or count > MOST else count
        platform, device = _part({(kind, part) for kind, part, _ in requests})
        return Allocation(platform, device, count, nodes, f"--{name}={given[name]}")
    return Allocation(nodes=nodes)


def slurm_options(spec: RunSpec) -> dict[str, Any]:
    """slurm.gres and slurm.options, by sbatch's long names. Empty under another scheduler."""
    if spec.scheduler != "slurm":
        return {}
    options = {name.lstrip("-").replace("_", "-"): value for name, value in spec.slurm.options.items()}
    return ({"gres": spec.slurm.gres} if spec.slurm.gres else {}) | {
        name: ",".join(map(str, value)) if isinstance(value, list | tuple) else value
        for name, value in options.items()
    }


def allocation_for(spec: RunSpec) -> Allocation:
    return allocation_of(slurm_options(spec) | {"nodes": spec.platform.nodes, "ntasks-per-node": 1})


def as_allocated(spec: RunSpec) -> RunSpec:
    """The spec with the devices that its Slurm job will get. platform.device may say more than a type."""
    platform = spec.platform
    if spec.scheduler != "slurm" or platform.name == "cpu":
        return spec
    given = allocation_for(spec)
    if given.device and given.platform == platform.name and (not platform.device or other_part(spec)):
        platform = replace(platform, device=given.device)
    if given.per_node:
        platform = replace(platform, devices=min(given.per_node, platform.devices or MOST))
    return replace(spec, platform=platform)


def other_part(spec: RunSpec) -> bool:
    """Whether platform.device is another part than the gres type, and not just one of its variants."""
    names = (spec.platform.device, allocation_for(spec).device)
    stated, typed = (device_named(spec.platform.name, name) if name else None for name in names)
    if not stated or not typed:
        return False
    if stated.series:
        return stated.series != typed.series
    one, two = (set(re.findall(r"[a-z]*\d[a-z\d]*", part.name.lower())) for part in (stated, typed))
    return not (one <= two or two <= one)


def _count(text: str | None) -> int | None:
    """A range such as 2-4 settles nothing, but 2-2 does."""
    ends = set((text or "").split("-"))
    return (
        int(end) if len(ends) == 1 and COUNT.fullmatch(end := ends.pop()) and 0 < int(end) <= MOST else None
    )


def _entry(text: str) -> tuple[str, str, int | None] | None:
    """NAME[:TYPE][:COUNT], if the name is that of a device."""
    kind, *rest = re.sub(r"^gres[:/]", "", text.strip()).split(":")
    if kind not in PLATFORM_OF_GRES:
        return None
    if rest and COUNT.fullmatch(rest[-1]):
        return kind, "".join(rest[:-1]), int(rest[-1])
    is_type = len(rest) == 1 and re.fullmatch(r"[A-Za-z0-9][\w.-]*", rest[0])
    return kind, "".join(rest[:1]), 1 if is_type or not rest else None


def _part(kinds: set[tuple[str, str]]) -> tuple[PlatformName | None, str | None]:
    if len(kinds) > 1:
        return None, None
    ((kind, part),) = kinds
    for platform in PLATFORM_OF_GRES.values() if kind == "gpu" else (PLATFORM_OF_GRES[kind],):
        # A MIG slice, such as a100_3g.20gb, is not the card that it is named after.
        if part and not re.search(r"\dg\.\d", part) and device_named(platform, part):
            return platform, part
    return (None if kind == "gpu" else PLATFORM_OF_GRES[kind]), None
