"""Between a Stage and its entry in a deploy file, and the ranks that a stage or a pipeline starts."""

from contextlib import suppress
from itertools import count, islice
from math import prod
from typing import Any

import msgspec
from msgspec.structs import replace

from launcher.backends.vllm.settings import whole
from launcher.backends.vllm_omni.deploy_file import Deploy, is_id
from launcher.config.edit import merged, value_at, with_value
from launcher.core.launch import Launch
from launcher.core.spec import Stage

KEY_OF_FIELD = {
    "devices": "devices",
    "tp": "tensor_parallel_size",
    "memory_fraction": "gpu_memory_utilization",
    "cudagraph_mode": "compilation_config.cudagraph_mode",
}
OTHER_DEGREES = ("pipeline_parallel_size", "data_parallel_size")
DIFFUSION_DEGREES = ("ulysses_degree", "ring_degree", "allgather_degree", "cfg_parallel_size")
MAX_DEVICES = 4096


def stage_of(stage_id: int, settings: Deploy) -> Stage:
    """A malformed value stays among the args, for a rule to name."""
    fields: dict[str, Any] = {}
    if nested := whole(value_at(settings, "parallel_config.tensor_parallel_size")):
        settings = {KEY_OF_FIELD["tp"]: nested} | settings
    for field, key in KEY_OF_FIELD.items():
        value = value_at(settings, key)
        if field == "devices" and value is not None:
            parts = [part.strip() for part in str(value).split(",") if part.strip()]
            value = list(map(int, parts)) if 0 < len(parts) <= MAX_DEVICES and all(map(is_id, parts)) else ""
        with suppress(msgspec.ValidationError):
            value = value.upper() if isinstance(value, str) else value
            fields[field] = msgspec.convert(value, Stage.__annotations__[field], strict=False)
            settings = with_value(settings, key, None)
    if settings.get("enforce_eager") is True:
        fields["cudagraph_mode"] = "NONE"
    args = {key: value for key, value in settings.items() if (key, value) != ("compilation_config", {})}
    return Stage(stage_id, args=args, **fields)


def settings_of(stage: Stage) -> Deploy:
    settings = {key.replace("-", "_"): value for key, value in stage.args.items()}
    for field, key in KEY_OF_FIELD.items():
        if (value := getattr(stage, field)) is not None:
            text = ",".join(map(str, value)) if field == "devices" else value
            settings = merged(settings, with_value({}, key, text))
    return settings


def degree(stage: Stage, key: str) -> int:
    nested = value_at(stage.args, f"parallel_config.{key}")
    return min(max(whole(stage.args.get(key)) or whole(nested) or 1, 1), MAX_DEVICES)


def replica_ranks(stage: Stage) -> int:
    """The devices that one replica of the stage needs."""
    ranks = (stage.tp or 1) * prod(degree(stage, key) for key in (*OTHER_DEGREES, *DIFFUSION_DEGREES))
    return max(ranks, degree(stage, "hsdp_shard_size") * degree(stage, "hsdp_replicate_size"))


def replica_devices(stage: Stage) -> list[tuple[int, ...]]:
    """A list for one replica is a pattern, which the next replicas repeat on the following devices."""
    devices, size, count = stage.devices or (), replica_ranks(stage), degree(stage, "num_replicas")
    if count > 1 and devices == tuple(range(size)) and size * count <= MAX_DEVICES:
        devices = tuple(range(size * count))
    return [devices[start : start + size] for start in range(0, min(len(devices), size * count), size)]


def placed(stages: dict[str, Stage], pinned: set[str]) -> dict[str, Stage]:
    """The bundled layout, after a degree or a device was changed.

    A stage moves only when its size changed or an earlier stage took its device. One that shared a
    device with the stage before it follows that stage.
    """
    result: dict[str, Stage] = {}
    reserved = {device for name in pinned for device in stages[name].devices or ()}
    for name, stage in stages.items():
        devices, size = stage.devices, min(replica_ranks(stage) * degree(stage, "num_replicas"), MAX_DEVICES)
        earlier = [other.devices or () for other in result.values()]
        taken = {device for group in earlier for device in group}
        if devices and name not in pinned and (len(devices) != size or taken & set(devices)):
            shares = len(earlier) > 1 and size == 1  # the last two stages are bundled on one device
            free = (device for device in count() if device not in taken and device not in reserved)
            devices = earlier[-1][:1] if shares else tuple(islice(free, size))
        result[name] = replace(stage, devices=devices)
    return result


def diffusion_ranks(launch: Launch, with_spare: bool = True) -> int:
    """Without stages: the degrees, and the flags that add ranks though they have no key."""

    def given(flag: str) -> int:
        return max(whole(launch.args.get(flag)) or 1, 1)

    ranks = launch.parallel.world * given("allgather-degree")
    if launch.args.get("use-hsdp") and ranks == 1:
        ranks = given("hsdp-shard-size") * given("hsdp-replicate-size")
    # From 0.28, the devices that --num-gpus has to spare become dp ranks.
    return max(ranks, given("num-gpus")) if with_spare and launch.uses("vllm_omni>=0.28.0rc1") else ranks
