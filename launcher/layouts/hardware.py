"""What would hold a model that no layout fits."""

from collections.abc import Iterator

from msgspec.structs import replace

from launcher.facts.devices import device_named
from launcher.findings import Changes
from launcher.launch import Launch
from launcher.layouts.search import Trial, on_one_device, trials_by_size
from launcher.spec import RunSpec

LARGER_PARTS = {"cuda": ("L40S", "H100", "H200", "B200", "B300"), "npu": ("910B2", "950DT")}
SHORT_CONTEXT = 8192
MOST_TRIED = 64
GROWTH = (2, 4, 8, 16, 32)


def ways_to_fit(launch: Launch, spec: RunSpec) -> Iterator[tuple[str, Changes]]:
    """The first of each kind under which some layout passes: a setting, more devices, a larger part."""
    for kind in (_settings(launch), _more_devices(launch), _larger_parts(launch)):
        for words, changes in kind:
            if roomy := _with_room(spec, changes):
                if any(not trial.codes("error") for trial in roomy):
                    yield words, changes
                break  # memory is no longer the obstacle, so more of the same would not help


def _settings(launch: Launch) -> Iterator[tuple[str, Changes]]:
    if launch.diffusion:
        yield from ((f"with {mode} offload", {"engine.offload": mode}) for mode in ("model", "sequential"))
    elif not launch.spec.stages:
        yield f"with a context of {SHORT_CONTEXT:,}", {"engine.max_model_len": SHORT_CONTEXT}


def _more_devices(launch: Launch) -> Iterator[tuple[str, Changes]]:
    hardware, name = launch.hardware, launch.hardware.device.name
    each = max(len(hardware.ids), 1)
    for total in (each * hardware.nodes * factor for factor in GROWTH):
        per_node = each if hardware.nodes > 1 else min(total, max(each, hardware.device.usual_count))
        nodes = -(-total // per_node)
        changes: Changes = {"platform.devices": per_node} if per_node != each else {}
        changes |= {"platform.nodes": nodes} if nodes != hardware.nodes else {}
        yield f"on {f'{nodes} nodes of ' * (nodes > 1)}{per_node} x {name}", changes


def _larger_parts(launch: Launch) -> Iterator[tuple[str, Changes]]:
    hardware = launch.hardware
    for name in LARGER_PARTS.get(launch.platform, ()):
        part = device_named(launch.platform, name)
        if part and (part.memory_gib or 0) > (hardware.device.memory_gib or 0):
            count = max(len(hardware.ids), 1)
            yield (
                f"on {count * hardware.nodes} x {name}",
                {"platform.device": name, "platform.devices": count},
            )


def _with_room(spec: RunSpec, changes: Changes) -> list[Trial]:
    """A few of the layouts whose likely size fits after the changes, the simplest first."""
    for key, value in changes.items():
        group, _, name = key.partition(".")
        spec = replace(spec, **{group: replace(getattr(spec, group), **{name: value})})
    # As a dry run, since this machine is not the one in question.
    trials = next(trials_by_size(spec, on_one_device(spec, "dry-run")), [])
    roomy = [trial for trial in trials if trial.has_room]
    return sorted(roomy, key=lambda trial: len(trial.spec.parallel.used))[:MOST_TRIED]
