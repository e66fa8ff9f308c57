"""Changes that may make a launch fit, the least drastic first. The judge finds out which do."""

from math import ceil, log2

from launcher.findings import Changes
from launcher.launch import Launch
from launcher.memory.result import Demand

USEFUL_CONTEXT = 2048
HIGH_FRACTION = 0.95


def remedies(launch: Launch, demand: Demand) -> list[Changes]:
    if launch.diffusion and launch.backend != "vllm":
        return _for_diffusion(launch)
    if demand.stage:
        return _for_stage(launch, demand, demand.stage)
    if launch.spec.stages:
        return []
    options = shorter_context(demand, "engine.max_model_len")
    if demand.cache_limit_gib is None and demand.share < HIGH_FRACTION:
        options.append({"engine.memory_fraction": HIGH_FRACTION})
    return options + _more_devices(launch, demand)


def shorter_context(demand: Demand, key: str) -> list[Changes]:
    longest = demand.longest_context or 0
    if not demand.context or not min(USEFUL_CONTEXT, demand.context // 16 or 1) <= longest < demand.context:
        return []
    return [{key: 2 ** int(log2(longest))}]


def _more_devices(launch: Launch, demand: Demand) -> list[Changes]:
    parallel, hardware = launch.parallel, launch.hardware
    budget = (hardware.device.memory_gib or 1) * demand.share
    first = 2 ** max(1, ceil(log2(max(demand.least_gib / budget, 1))))
    options: list[Changes] = []
    if parallel.dp > 1 and not (launch.language and launch.language.experts):
        options.append({"parallel.tp": parallel.tp * parallel.dp, "parallel.dp": 1})
    for factor in (first, first * 2):
        nodes = ceil(parallel.world * factor / max(len(hardware.ids), 1))
        if nodes <= hardware.nodes:
            options += [{"parallel.tp": parallel.tp * factor}, {"parallel.pp": parallel.pp * factor}]
        elif not launch.written:
            tp = max(parallel.tp, min(parallel.tp * factor, len(hardware.ids)))
            pp = max(1, parallel.pp * parallel.tp * factor // tp)
            wanted = {"parallel.tp": tp, "parallel.pp": pp}
            changed = {key: n for key, n in wanted.items() if n != getattr(parallel, key.partition(".")[2])}
            options.append({"platform.nodes": nodes} | changed)
    return options


def _for_stage(launch: Launch, demand: Demand, key: str) -> list[Changes]:
    stage, prefix = launch.spec.stages[key], f"stages.{key}"
    options = shorter_context(demand, f"{prefix}.args.max_model_len")
    share: Changes = {f"{prefix}.memory_fraction": 0.9} if demand.share < 0.9 else {}
    taken = {one for name, other in launch.spec.stages.items() if name != key for one in other.devices or ()}
    free = [device for device in range(len(launch.hardware.ids)) if device not in taken]
    options += [share] if share else []
    for tp in ((stage.tp or 1) * factor for factor in (2, 4)):
        if tp <= len(free):
            wider: Changes = {f"{prefix}.tp": tp, f"{prefix}.devices": free[:tp]}
            options += [wider, *([wider | share] if share else [])]
    return options


def _for_diffusion(launch: Launch) -> list[Changes]:
    parallel = launch.parallel
    options: list[Changes] = [{"engine.offload": "model"}]
    spare = launch.hardware.total // parallel.world
    options += [{"parallel.tp": parallel.tp * n} for n in (2, 4) if n <= spare and not launch.written]
    return [*options, {"engine.offload": "sequential"}]
