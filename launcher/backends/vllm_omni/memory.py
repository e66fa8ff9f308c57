"""Qwen3-Omni's stages: each is an engine with its own share, and several may sit on one device."""

from msgspec.structs import replace

from launcher.backends.vllm.memory.engine import Engine
from launcher.backends.vllm.memory.estimate import engine_memory, memory_fraction
from launcher.backends.vllm.memory.weights import towers_gib
from launcher.backends.vllm_omni.stages import degree
from launcher.config.aliases import long_name
from launcher.core.launch import Launch
from launcher.core.memory import GIB, Demand, Memory, rounded
from launcher.core.spec import Parallel, Stage

STAGE_NAMES = ("thinker", "talker", "code2wav")
# Parts that the formulas for language models do not describe, counted from transformers' classes.
CODE_PREDICTOR_GIB = 0.26
VOCODER_GIB = 0.4
VOCODER_WORKING_GIB = 1.0
TALKER_COPIES_ENCODERS = "vllm_omni<0.21"


def stages_memory(launch: Launch) -> Memory | None:
    if set(launch.model.stages) != set(STAGE_NAMES):
        return None
    stages = {
        key: stage for key, stage in launch.spec.stages.items() if stage.id in range(3) and stage.devices
    }
    estimates = {key: found for key, stage in stages.items() if (found := stage_memory(launch, stage))}
    if not estimates:
        return None
    sharing: dict[int, list[str]] = {}
    for key in estimates:
        for device in dict.fromkeys(stages[key].devices or ()):
            sharing.setdefault(device, []).append(key)
    demands = [replace(one.demands[0], stage=key, who=f"stage {key}") for key, one in estimates.items()]
    for keys in dict.fromkeys(tuple(keys) for keys in sharing.values() if len(keys) > 1):
        together = [estimates[key].demands[0] for key in keys]
        likely, least = sum(one.likely_gib for one in together), sum(one.least_gib for one in together)
        demands.append(Demand(likely, least, who=f"the device of stages {' and '.join(keys)}"))
    first = estimates.get(next(iter(launch.spec.stages)))
    return replace(_fullest(launch, estimates, sharing), demands=tuple(demands), first_stage=first)


def _fullest(launch: Launch, estimates: dict[str, Memory], sharing: dict[int, list[str]]) -> Memory:
    device, keys = max(sharing.items(), key=lambda pair: sum(estimates[key].total_gib for key in pair[1]))
    components: dict[str, float] = {}
    for key in keys:
        one = estimates[key]
        cache = one.components.get("KV cache", 0)
        components |= {f"{key} weights": one.weights_gib, f"{key} KV cache": cache}
        components["activations"] = components.pop("activations", 0) + one.components["activations"]
    components, first = rounded(components), estimates[keys[0]]
    capacity = launch.hardware.device.memory_gib
    return replace(
        first,
        weights_gib=round(sum(estimates[key].weights_gib for key in keys), 3),
        total_gib=round(sum(components.values()), 3),
        components=components,
        assumptions=(f"device {device} is the fullest, with {' and '.join(keys)}", *first.assumptions),
        budget_gib=capacity and min(capacity, round(sum(estimates[key].budget_gib or 0 for key in keys), 3)),
        unmodelled=tuple(dict.fromkeys(name for one in estimates.values() for name in one.unmodelled)),
    )


def stage_memory(launch: Launch, stage: Stage) -> Memory | None:
    name, fraction = STAGE_NAMES[stage.id], stage.memory_fraction or launch.spec.engine.memory_fraction
    built = _built_gib(launch, stage)
    if name == "code2wav":
        weights = built or VOCODER_GIB
        total = weights + VOCODER_WORKING_GIB
        share, capacity = memory_fraction(launch, fraction), launch.hardware.device.memory_gib
        return Memory(
            weights,
            total,
            {"weights": weights, "activations": VOCODER_WORKING_GIB},
            capacity,
            budget_gib=capacity and capacity * share,
            demands=(Demand(total, weights),),  # it has no KV cache, so nothing holds it to its share
        )
    own = {long_name(key): value for key, value in stage.args.items()}
    args = launch.settings | own
    parallel = Parallel(
        stage.tp or 1, degree(stage, "pipeline_parallel_size"), degree(stage, "data_parallel_size")
    )
    engine = Engine(launch, launch.model.stages[name], parallel, args, fraction, built_gib=built)
    found = engine_memory(engine)
    if found is None:
        return None
    if args.get("quantization") or launch.spec.deploy.get("quantization"):
        found = replace(found, unmodelled=(*found.unmodelled, "quantization"))
    if name == "thinker" or built or not launch.language:
        return found
    extra = CODE_PREDICTOR_GIB
    if launch.uses(TALKER_COPIES_ENCODERS):
        extra += towers_gib(engine, launch.language.vision, launch.language.audio)
    demand = replace(found.demands[0], likely_gib=found.total_gib + extra)
    return replace(
        found, weights_gib=found.weights_gib + extra, total_gib=demand.likely_gib, demands=(demand,)
    )


def _built_gib(launch: Launch, stage: Stage) -> float:
    """The weights of the stage's fullest rank under --deep, or 0."""
    built = launch.engine_check.weights if launch.engine_check else {}
    return (
        max((size for rank, size in built.items() if rank.startswith(f"stage {stage.id} ")), default=0) / GIB
    )
