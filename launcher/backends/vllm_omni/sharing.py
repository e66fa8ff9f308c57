"""Fit the bundled stages to the devices: who shares one, and how much of it each stage gets."""

from dataclasses import replace as replace_launch
from math import floor

from msgspec.structs import replace

from launcher.backends.vllm_omni.memory import stage_memory
from launcher.core.launch import Launch
from launcher.core.spec import Stage

USABLE = 0.95  # of a device; the rest is for each process's context and graphs
LEAST_GIB = 4.0  # for any stage: the vocoder's graphs and long batches have no estimate
USUAL = 0.9  # no stage takes more unless it must


def fitted(launch: Launch, placed: set[str], sized: set[str]) -> Launch:
    """The user chose the devices of the stages in `placed`, and the shares of those in `sized`.

    Stages move to another's device only where all likely fit. Otherwise the rules say what is missing.
    """
    bundled, needs, count = launch.spec.stages, _needs(launch), len(launch.hardware.ids)
    if not needs or launch.hardware.absent or max(next(iter(bundled.values())).devices or ()) >= count:
        return launch
    stages = _resized(_within(bundled, count, placed), needs, sized)
    if any(needs[name] > (stage.memory_fraction or 1) for name, stage in stages.items()):
        stages = _resized(bundled, needs, sized)
    if stages == bundled:
        return launch
    places = "; ".join(
        f"the {name} takes {stage.memory_fraction:g} of device {','.join(map(str, stage.devices or ()))}"
        for name, stage in stages.items()
    )
    changed = replace_launch(launch, spec=replace(launch.spec, stages=stages))
    return changed.deciding(f"the bundled stages do not fit these devices, so {places}")


def shares_by_need(launch: Launch) -> dict[str, float]:
    """For every stage, where it is."""
    needs, stages = _needs(launch), launch.spec.stages
    return _shares(stages, needs, set(_sharers(stages)), set()) if needs else {}


def _needs(launch: Launch) -> dict[str, float]:
    """The share of a device that each stage likely needs. Empty unless all are known."""

    capacity, stages = launch.hardware.device.memory_gib, launch.spec.stages
    single = all(stage.devices and stage.args.get("num_replicas", 1) == 1 for stage in stages.values())
    if not (capacity and single and launch.memory) or launch.memory.unmodelled:
        return {}
    estimates = {name: stage_memory(launch, stage) for name, stage in stages.items() if stage.id < 3}
    needs = {name: max(one.total_gib, LEAST_GIB) / capacity for name, one in estimates.items() if one}
    return needs if needs.keys() == stages.keys() else {}


def _sharers(stages: dict[str, Stage]) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {}
    for name, stage in stages.items():
        for device in dict.fromkeys(stage.devices or ()):
            found.setdefault(device, []).append(name)
    return found


def _resized(stages: dict[str, Stage], needs: dict[str, float], sized: set[str]) -> dict[str, Stage]:
    """With new shares on each device that is promised twice, or where a stage has too little."""
    given = {name: stage.memory_fraction or 1 for name, stage in stages.items()}
    devices = {
        device
        for device, names in _sharers(stages).items()
        if sum(given[name] for name in names) > 1.001 or any(needs[name] > given[name] for name in names)
    }
    shares = _shares(stages, needs, devices, sized)
    return stages | {name: replace(stages[name], memory_fraction=share) for name, share in shares.items()}


def _within(stages: dict[str, Stage], count: int, placed: set[str]) -> dict[str, Stage]:
    """A later stage past the last device takes a free one, or else the one with the fewest stages."""
    result = dict(stages)
    lead, *later = stages
    for name in later:
        devices = stages[name].devices or ()
        if name not in placed and len(devices) == 1 and devices[0] >= count:
            taken = [device for stage in result.values() for device in stage.devices or ()]
            first = result[lead].devices or ()
            seat = min(reversed(range(count)), key=lambda device: (device in first, taken.count(device)))
            result[name] = replace(stages[name], devices=(seat,))
    return result


def _shares(
    stages: dict[str, Stage], needs: dict[str, float], devices: set[int], sized: set[str]
) -> dict[str, float]:
    """Each stage gets its need and an equal part of the rest. The largest bears a shortfall."""
    shares: dict[str, float] = {}
    for here in (names for device, names in _sharers(stages).items() if device in devices):
        free = [name for name in here if name not in sized]
        # A hundredth more, as shares are rounded down.
        wants = {name: needs[name] + 0.01 for name in free}
        spare = USABLE - sum(wants.get(name) or stages[name].memory_fraction or 0 for name in here)
        for name in free:
            extra = spare / len(free) if spare > 0 else spare * (name == max(free, key=wants.__getitem__))
            wanted = min(wants[name] + extra, max(wants[name], USUAL))
            share = max(floor(round(wanted * 100, 6)) / 100, 0.01)
            shares[name] = min(share, shares.get(name, 1))
    return shares
