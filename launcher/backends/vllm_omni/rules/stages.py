"""vLLM-Omni's stages: their devices, memory shares and heads."""

from collections.abc import Iterator
from itertools import accumulate

from launcher.backends.vllm.settings import section
from launcher.backends.vllm_omni import deploy
from launcher.backends.vllm_omni.stages import (
    degree,
    replica_devices,
    replica_ranks,
)
from launcher.config.edit import value_at
from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.core.platforms import NPU
from launcher.core.shape import LanguageShape
from launcher.core.spec import Stage
from launcher.rules.base import Topic, divisors

# With any of these, some of a stage's ranks may be on other machines.
ELSEWHERE = ("data_parallel_size_local", "nnodes")
# Shares of one device that leave each stage of Qwen3-Omni its weights, on parts of 80 GiB and more.
SHARED_DEVICE = {"talker": 0.25, "code2wav": 0.1}
LAST_SHARE = 0.95

rule = Topic(topic="vLLM-Omni: stages", kind="mirror", backends=("vllm-omni",), met_in="later")


def _listed(devices: tuple[int, ...]) -> str:
    return ",".join(map(str, devices))


def _local_stages(launch: Launch) -> dict[str, Stage]:
    if launch.args.get("worker-backend") == "ray" or any(
        f.replace("_", "-") in launch.args for f in ELSEWHERE
    ):
        return {}
    return {
        name: stage
        for name, stage in launch.spec.stages.items()
        if stage.devices and not any(key in stage.args for key in ELSEWHERE)
    }


@rule("omni-stage-devices", kind="own", source="vllm_omni/engine/stage_init_utils.py")
def omni_stage_devices(launch: Launch) -> Iterator[Report]:
    """A stage sees only its own `devices`, and needs one for each rank.

    --tensor-parallel-size reaches every stage and leaves their devices as they were. From 0.28 a
    language stage is also refused for having more devices than ranks.
    """
    exact = bool(deploy.stage_names(launch)) and launch.uses("vllm_omni>=0.28.0rc1")
    faults = [
        f"the {name} needs {replica_ranks(stage) * degree(stage, 'num_replicas')} for {_demand(stage)}, "
        f"and is given [{_listed(stage.devices or ())}]"
        for name, stage in _local_stages(launch).items()
        if not _is_seated(stage, exact)
    ]
    if faults:
        yield error(
            f"each rank needs a device of its own: {'; '.join(faults)}",
            "Set devices and tp together, for each stage.",
            *_matching_layouts(launch),
        )


def _is_seated(stage: Stage, exact: bool) -> bool:
    devices, ranks, copies = stage.devices or (), replica_ranks(stage), degree(stage, "num_replicas")
    if any(len(set(group)) < len(group) for group in replica_devices(stage)):
        return False
    pattern = len(devices) == ranks and max(devices) < ranks
    return pattern or len(devices) == ranks * copies or (len(devices) > ranks and copies == 1 and not exact)


def _demand(stage: Stage) -> str:
    ranks, copies = replica_ranks(stage), degree(stage, "num_replicas")
    one = f"tp {ranks}" if ranks == stage.tp else f"{ranks} ranks"
    return f"{copies} replicas of {one}" if copies > 1 else one


def _matching_layouts(launch: Launch) -> list[Changes]:
    """Either the first stage keeps its degree and the rest follow it, or each tp fits its devices."""
    (first, lead), *rest = launch.spec.stages.items()
    size = min(replica_ranks(lead) * degree(lead, "num_replicas"), 64)
    wide: Changes = {f"stages.{first}.devices": list(range(size))}
    for name, stage in rest:
        wide |= {f"stages.{name}.devices": [size]} | ({f"stages.{name}.tp": 1} if stage.tp != 1 else {})
    narrow = {
        f"stages.{name}.tp": len(stage.devices)
        for name, stage in launch.spec.stages.items()
        if stage.devices and stage.tp != len(stage.devices)
    }
    return [wide, wide | _shares(launch, [name for name, _ in rest]), narrow]


def _shares(launch: Launch, names: list[str]) -> Changes:
    """Shares for stages on one device: the small ones get their usual, and the first gets the rest."""
    small = {name: SHARED_DEVICE.get(name, 0.1) for name in names[1:]}
    shares = {names[0]: round(LAST_SHARE - sum(small.values()), 2)} | small if names else {}
    return {f"stages.{name}.memory_fraction": share for name, share in shares.items()}


@rule("omni-stage-visible", kind="own", source="vllm_omni/entrypoints/stage_utils.py")
def omni_stage_visible(launch: Launch) -> Iterator[Report]:
    """A stage's devices are positions among the visible devices, counted from 0.

    From 0.22, a stage whose positions are all out of range takes them as the machine's own ids, and
    may land on a device that was hidden from it.
    """
    hardware, stages = launch.hardware, _local_stages(launch)
    count = len(hardware.ids)
    hidden = launch.pasted and launch.platform.visible_variable in launch.spec.env
    for name, stage in stages.items() if not hardware.absent else ():
        used = [device for group in replica_devices(stage) for device in group]
        if not used or max(used) < count:
            continue
        state = "assumed" if hardware.assumed else "visible"
        message = f"the {name} is on device {_listed(tuple(used))}, with only {count} {state}"
        physical = hidden and min(used) >= count and launch.uses("vllm_omni>=0.22.0rc1")
        if physical and (all(str(device) in hardware.ids for device in used) or "stage-id" in launch.args):
            continue
        if physical and max(used) < hardware.per_node:
            yield warning(f"{message}, so it takes the machine's own device of that number", "Count from 0.")
        else:
            unsure = (hardware.assumed and not hidden) or "stage-id" in launch.args
            report = warning if launch.pasted and unsure else error
            yield report(message, "Use more devices, or let stages share one.", *_within(launch, count))


def _within(launch: Launch, count: int) -> list[Changes]:
    """The later stages move to the last device, which the first stage may have to share."""
    names = list(launch.spec.stages)
    moved: Changes = {f"stages.{name}.devices": [max(count - 1, 0)] for name in names[1:]}
    lead = launch.spec.stages[names[0]]
    moved[f"stages.{names[0]}.devices"] = list(range(min(lead.tp or 1, 64)))
    smaller: list[Changes] = [{f"stages.{names[0]}.tp": n} for n in divisors(lead.tp or 1, lead.tp or 1)[:1]]
    return [moved, moved | _shares(launch, names), *smaller]


@rule("omni-memory-shares", source="vllm_ascend/worker/worker.py; vllm_omni/worker/memory_utils.py")
def omni_memory_shares(launch: Launch) -> Iterator[Report]:
    """Each stage reserves its share of the whole device, so shares on one device add up to at most 1.

    A later stage that finds less free memory than its share stops. From 0.24 a CUDA stage makes do
    with what is left, which may be too little.
    """
    sharing: dict[int, list[str]] = {}
    for name, stage in _local_stages(launch).items():
        for device in (device for group in replica_devices(stage) for device in set(group)):
            sharing.setdefault(device, []).append(name)
    for names in dict.fromkeys(map(tuple, sharing.values())) if deploy.stage_names(launch) else ():
        stages = [launch.spec.stages[name] for name in names]
        shares = [stage.memory_fraction or 0 for stage in stages]
        sized = "kv-cache-memory-bytes" in launch.args or any(
            "kv_cache_memory_bytes" in s.args for s in stages
        )
        if sized or (total := max(accumulate(shares))) <= 1.0001:
            continue
        strict = launch.uses("vllm_ascend>=0.15.0rc1" if launch.platform is NPU else "vllm_omni>=0.14,<0.21")
        device = next(device for device, sharers in sharing.items() if tuple(sharers) == names)
        terms = " + ".join(f"{name} {share:g}" for name, share in zip(names, shares, strict=True))
        yield (error if strict and total > 1.1 else warning)(
            f"the memory shares on device {device} add up to more than 1: {terms} = {total:g}",
            "Lower a share, or move a stage to another device.",
            _shares(launch, list(dict.fromkeys(names))),
        )


def _split_heads(launch: Launch, stage: Stage, shape: LanguageShape) -> dict[str, int | None]:
    limits = section(launch, "limit-mm-per-prompt") or stage.args.get("limit_mm_per_prompt")
    by_data = "data" in (launch.args.get("mm-encoder-tp-mode"), stage.args.get("mm_encoder_tp_mode"))
    audio = shape.audio and launch.uses("vllm_omni>=0.16.0rc1,<0.27.0rc2") and value_at(limits, "audio") != 0
    return {
        "attention": shape.heads,
        "key-value": shape.kv_heads if (shape.kv_heads or 1) > (stage.tp or 1) else None,
        "vision encoder": shape.vision.heads if shape.vision and not by_data else None,
        "audio encoder": shape.audio.heads if shape.audio and audio else None,
    }


@rule("omni-stage-heads", kind="own", source="https://github.com/vllm-project/vllm-omni/issues/2421")
def omni_stage_heads(launch: Launch) -> Iterator[Report]:
    """A stage's tp must divide its attention heads, and those of its encoders.

    From 0.16 to 0.27 that includes Qwen3-Omni's audio encoder, with 20 heads. Later releases keep it whole.
    """
    for name, stage in launch.spec.stages.items():
        shape, tp = launch.model.stages.get(name), stage.tp or 1
        if shape is None or tp == 1 or name == "code2wav":  # the vocoder is never split
            continue
        heads = _split_heads(launch, stage, shape)
        if uneven := [f"{count} {kind} heads" for kind, count in heads.items() if count and count % tp]:
            fitting = [n for n in range(tp, 0, -1)[:64] if not any((c or n) % n for c in heads.values())]
            yield error(
                f"tp {tp} does not divide the {name}'s {' or '.join(uneven)}",
                "Use a degree that divides them.",
                *(
                    {f"stages.{name}.tp": n, f"stages.{name}.devices": list((stage.devices or ())[:n])}
                    for n in fitting[:2]
                ),
            )
