"""Changes that may make a launch fit, the least drastic first. The search for a fix finds out which do."""

from math import ceil, log2

from launcher.core.findings import Changes
from launcher.core.launch import Launch
from launcher.core.memory import Demand
from launcher.memory.context import shorter_context

HIGH_FRACTION = 0.95
FEW_REQUESTS = 64  # vLLM sets memory aside to sample for a full batch


def remedies(launch: Launch, demand: Demand) -> list[Changes]:
    return [] if launch.spec.stages else smaller_cache(launch, demand) + _more_devices(launch, demand)


def smaller_cache(launch: Launch, demand: Demand) -> list[Changes]:
    """What makes room for the KV cache on the same devices."""
    if launch.spec.stages or not demand.context:
        return []
    options = shorter_context(demand, "engine.max_model_len")
    if demand.cache_limit_gib is None and demand.share < HIGH_FRACTION:
        options.append({"engine.memory_fraction": HIGH_FRACTION})
    if not demand.longest_context and demand.cache_limit_gib is None and "max-num-seqs" not in launch.args:
        options.append({"engine.args.max-num-seqs": FEW_REQUESTS})
    return options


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
        elif not launch.pasted:
            tp = max(parallel.tp, min(parallel.tp * factor, len(hardware.ids)))
            pp = max(1, parallel.pp * parallel.tp * factor // tp)
            wanted = {"parallel.tp": tp, "parallel.pp": pp}
            changed = {key: n for key, n in wanted.items() if n != getattr(parallel, key.partition(".")[2])}
            options.append({"platform.nodes": nodes} | changed)
    return options
